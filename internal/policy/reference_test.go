package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// reference decides by reading every rule of the Spec, with no index and no CEL.
type reference struct {
	*Request
	failed bool
	asked  []string // rules that require
	limits []string
}

var globs = map[string]*regexp.Regexp{}

func like(pattern, name string) bool {
	if globs[pattern] == nil {
		globs[pattern] = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	}
	return globs[pattern].MatchString(name)
}

func absentOrLike(patterns []string, names ...string) bool {
	for _, p := range patterns {
		for _, name := range names {
			if !strings.HasSuffix(name, ":") && like(p, name) {
				return true
			}
		}
	}
	return patterns == nil
}

func (x *reference) isFor(subjects []string) bool {
	names := []string{"account:" + x.Account.ID, "agent:" + x.Agent, "declared:" + strings.ToLower(x.Declared),
		"device:" + x.Device, "via:" + x.Surface, "path:" + x.Path[0]}
	for _, g := range x.Account.Groups {
		names = append(names, "group:"+g)
	}
	for _, r := range x.Account.Roles {
		names = append(names, "role:"+r)
	}
	return absentOrLike(subjects, names...)
}

func (x *reference) note(ok bool, err error) bool {
	x.failed = x.failed || err != nil
	return ok
}

func (x *reference) holds(m Match, r resource.Resource, restricts bool) bool {
	c := x.Checkpoint
	if !absentOrLike(m.Checkpoints, c.ID()) || !absentOrLike(m.Effect, string(c.Effect)) || !absentOrLike(m.Risk, string(c.Risk)) {
		return false
	}
	selected := m.Resources == nil
	for _, text := range m.Resources {
		s := must(resource.ParseSelector(text))
		if restricts && x.note(s.Restricts(r, c.Writes(), x.Account.Attribute)) || !restricts && x.note(s.Admits(r, x.Account.Attribute)) {
			selected = true
		}
	}
	if !selected || m.When == "" {
		return selected
	}
	silent, declaring := x.note(conditions[m.When](facts{x.Request, r, ""})), x.note(conditions[m.When](facts{x.Request, r, x.Declared}))
	if restricts {
		return silent || declaring
	}
	return silent && declaring
}

func (x *reference) admits(matches ...Match) bool {
	all := true
	for _, r := range x.Input.Resources {
		admitted := false
		for _, m := range matches {
			admitted = x.holds(m, r, false) || admitted
		}
		all = all && admitted
	}
	return all
}

func (x *reference) allows(s Spec, scope Scope) bool {
	ok := slices.ContainsFunc(s.Expose, func(e Expose) bool {
		return absentOrLike(e.Checkpoints, x.Checkpoint.ID()) && absentOrLike(e.Via, x.Surface)
	})
	var rights []Match
	for _, e := range s.Entitle {
		if x.isFor(e.To) {
			rights = append(rights, e.Match)
		}
	}
	ok = x.admits(rights...) && ok
	ok = x.admits(Match{Checkpoints: scope.Checkpoints, Resources: scope.Resources}) && ok && (!scope.ReadOnly || !x.Checkpoint.Writes())
	switch x.Checkpoint.Risk {
	case "high":
		x.asked = append(x.asked, RuleHighRisk)
	case "critical":
		x.asked = append(x.asked, RuleCriticalRisk)
	}
	for _, l := range s.Layers {
		if l.Trial || !x.isFor(l.For) {
			continue
		}
		if l.Only != nil {
			ok = x.admits(*l.Only...) && ok
		}
		for _, rule := range l.Rules {
			holds := false
			for _, r := range x.Input.Resources {
				holds = x.holds(rule.Match, r, true) || holds
			}
			switch {
			case !holds:
			case rule.Deny != "":
				ok = false
			case rule.Require != nil:
				x.asked = append(x.asked, l.Name+"/"+rule.ID)
			default:
				x.limits = append(x.limits, l.Name+"/"+rule.ID)
			}
		}
	}
	slices.Sort(x.asked)
	return ok && !x.failed
}
