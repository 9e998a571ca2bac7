package policy

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// A subject is "kind:pattern". Rights and approvals go to accountKinds only;
// layers, which can only narrow, may also be chosen by the rest.
var (
	accountKinds = []string{"account", "group", "role"}
	callerKinds  = []string{"account", "group", "role", "agent", "declared", "device", "via", "path"}
)

// names calls visit with each name that the caller goes by, until it returns
// false. A declared name is given in lower case, as it is compared.
func (c *Caller) names(visit func(kind, name string) bool) bool {
	each := func(kind string, names ...string) bool {
		for _, name := range names {
			if name != "" && !visit(kind, name) {
				return false
			}
		}
		return true
	}
	return each("account", c.Account.ID) && each("group", c.Account.Groups...) && each("role", c.Account.Roles...) &&
		each("agent", c.Agent) && each("declared", strings.ToLower(c.Declared)) && each("device", c.Device) &&
		each("via", c.Surface) && each("path", c.Path...) && each(breakGlassKind, c.BreakGlass)
}

// subject is a parsed "kind:pattern".
type subject struct{ kind, pattern string }

func parseSubject(text string) subject {
	kind, pattern, _ := strings.Cut(text, ":")
	if kind == "declared" {
		pattern = strings.ToLower(pattern)
	}
	return subject{kind, pattern}
}

func (s subject) matches(c *Caller) bool {
	return !c.names(func(kind, name string) bool { return kind != s.kind || !resource.Glob(s.pattern, name) })
}

func anySubject(subjects []string, c *Caller) bool {
	return slices.ContainsFunc(subjects, func(s string) bool { return parseSubject(s).matches(c) })
}
