package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

// settings checks the form of one entry under a service's checkpoints.
func (c *checker) settings(s catalog.Settings, at Key) {
	if s.Effect != "" && s.Effect.Rank() == 0 {
		c.fail(at.At("effect"), fmt.Sprintf("%q is not an effect", s.Effect), spelling.Choose(string(s.Effect), catalog.Effects))
	}
	if s.Risk != "" && s.Risk.Rank() == 0 {
		c.fail(at.At("risk"), fmt.Sprintf("%q is not a risk", s.Risk), spelling.Choose(string(s.Risk), catalog.Risks))
	}
	for i, text := range s.Resource {
		if _, err := resource.ParseTemplate(text); err != nil {
			c.fail(at.At("resource", i), err.Error(), `A template looks like "customers/{id}" or "files/{path:path}".`)
		}
	}
	c.exposure(s, at)
	c.flow(s.Flow, at)
	for name, rule := range s.Input {
		if rule.From != "" {
			c.fillSource(rule.From, at.At("input", name, "from"))
		} else if reflect.ValueOf(rule).IsZero() {
			c.fail(at.At("input", name), "nothing is said of the argument "+name, "Add from: account.id, or remove it.")
		}
	}
}

// fillSources are what an argument can be filled from, besides the account's attributes.
var fillSources = []string{"account.id", "agent"}

func (c *checker) fillSource(from string, at Key) {
	known := slices.Clone(fillSources)
	for _, a := range c.file.Accounts {
		for name := range a.Attributes {
			known = append(known, "account."+name)
		}
	}
	if c.file.SSO != nil {
		for name := range c.file.SSO.Claims.Attributes {
			known = append(known, "account."+name)
		}
	}
	if slices.Sort(known); !slices.Contains(known, from) {
		c.fail(at, fmt.Sprintf("an argument cannot be filled from %q", from), spelling.Choose(from, slices.Compact(known)))
	}
}

// checkLock holds the file against the pins. What is served is the lock file's
// version, so a setting that differs from it would be one that is not enforced.
func (c *checker) checkLock() {
	pinned := map[string][]*catalog.Checkpoint{}
	for _, cp := range c.catalog.All() {
		pinned[cp.Service] = append(pinned[cp.Service], cp)
	}
	for _, name := range slices.Sorted(maps.Keys(c.file.Services)) {
		if at := (Key{"services", name}); pinned[name] == nil {
			c.warn(at, "nothing of the service "+name+" is pinned, so none of it can be called", "Run `postern pin`.")
		} else if !c.faulty[name] {
			c.checkPins(c.file.Services[name], pinned[name], at)
		}
	}
}

func (c *checker) checkPins(s *Service, pinned []*catalog.Checkpoint, at Key) {
	const repin = "Run `postern pin` to review the change and accept it as a new version, or undo the edit."
	var names []string
	stale := map[string][]string{} // by the entry to point at, or "" for none
	for _, cp := range pinned {
		names = append(names, cp.Name, cp.Key())
		if cp.Matches(s.Settings(cp.Key())) {
			continue
		}
		entry := cp.Name
		if _, ok := s.Checkpoints[entry]; !ok {
			entry = ""
			if i := slices.IndexFunc(s.patterns, func(p string) bool { return resource.Glob(p, cp.Name) }); i >= 0 {
				entry = s.patterns[i]
			}
		}
		stale[entry] = append(stale[entry], cp.Ref())
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for entry, refs := range stale {
		if len(refs) > 3 {
			refs = append(refs[:3:3], fmt.Sprintf("and %d more", len(refs)-3))
		}
		c.fail(at.At("checkpoints", entry), "the settings of "+strings.Join(refs, ", ")+" differ from those pinned in "+LockName, repin)
	}
	if slices.ContainsFunc(pinned, func(cp *catalog.Checkpoint) bool { return cp.Prefix != s.Prefix }) {
		c.fail(at.At("prefix"), "the prefix differs from the one pinned in "+LockName, repin)
	}

	for entry, settings := range s.Checkpoints {
		if _, found := slices.BinarySearch(names, entry); found ||
			strings.Contains(entry, "*") && slices.ContainsFunc(names, func(name string) bool { return resource.Glob(entry, name) }) {
			continue
		}
		report := c.warn
		if protects(settings) {
			report = c.fail
		}
		report(at.At("checkpoints", entry), fmt.Sprintf("%q matches no pinned checkpoint of %s, so these settings have no effect", entry, last(at)),
			spelling.Suggest(entry, names, "Use the service's own name for it, without the prefix, or run `postern pin` if it is new."))
	}
}

// protects reports whether a misspelt name would leave a checkpoint less guarded than these settings intend.
func protects(s catalog.Settings) bool {
	if s.Risk.Rank() < catalog.High.Rank() {
		s.Risk = ""
	}
	if s.Effect != catalog.Destructive {
		s.Effect = ""
	}
	s.Summary, s.Repeatable = "", nil
	return !s.Equal(catalog.Settings{})
}

var lineInError = regexp.MustCompile(`^line (\d+)`)

func lockProblem(err error) Problem {
	message, remedy, _ := strings.Cut(err.Error(), "; only ")
	if remedy != "" {
		remedy = "Only " + remedy + "."
	}
	line := 1
	if m := lineInError.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1]) // digits
	}
	return Problem{File: LockName, Line: line, Column: 1, Message: message, Remedy: remedy}
}
