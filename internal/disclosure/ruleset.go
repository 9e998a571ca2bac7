package disclosure

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	betterleaks "github.com/betterleaks/betterleaks/config"
	"github.com/pelletier/go-toml/v2"
)

// format is one well-known kind of credential.
type format struct {
	id       string
	prefixes []string              // in lower case; every match begins with one
	pattern  func() *regexp.Regexp // anchored, and compiled when a prefix is first seen
	examples func() *regexp.Regexp // nil if the rule names none
	bounded  bool                  // a match that goes on with a letter or digit is something else
}

// ruleset indexes formats by their first three bytes.
type ruleset struct {
	seen    bitset
	formats map[uint32][]*format
}

func head(text []byte) uint32 {
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | 0x202020
}

type rule struct{ ID, Regex, Confidence, Filter string }

var agentToken = rule{ID: "postern-token", Regex: `pst_[A-Z2-7]{40}`, Confidence: "high"}

var (
	// Rules for names and public keys, which are no secrets, and for formats
	// whose beginning is common in URLs, code or base64.
	unfitRule   = regexp.MustCompile(`-id\b|host|public|publishable|client-sdk|mobile-sdk|posthog-project|jwt|connection-string|curl|kubernetes-secret|private-key`)
	unfitPrefix = regexp.MustCompile(`^(http|eaa|.{0,2}$|[a-z0-9]{3}$)`)

	exampleList    = regexp.MustCompile(`(?s)matchesAny\(finding\["secret"\], \[(.*?` + "`" + `),?\s*\]\)`)
	examplePattern = regexp.MustCompile("`([^`]+)`")
)

// wellKnown is the part of Betterleaks' rules that is safe to apply to all
// traffic: those of high confidence whose matches begin with a fixed prefix.
// Only the patterns are taken. Its validation, which calls vendors, never runs.
var wellKnown = sync.OnceValue(func() *ruleset {
	var file struct{ Rules []rule }
	if err := toml.Unmarshal([]byte(betterleaks.DefaultConfig), &file); err != nil {
		panic("disclosure: the embedded credential rules do not parse: " + err.Error())
	}
	set := &ruleset{formats: map[uint32][]*format{}}
	for _, r := range append(file.Rules, agentToken) {
		f := r.format()
		if f == nil {
			continue
		}
		for _, prefix := range f.prefixes {
			if key := head([]byte(prefix)); !slices.Contains(set.formats[key], f) {
				set.seen.add(uint64(key))
				set.formats[key] = append(set.formats[key], f)
			}
		}
	}
	return set
})

// format returns nil for a rule that is not fit.
func (r rule) format() *format {
	if r.Confidence != "high" || unfitRule.MatchString(r.ID) {
		return nil
	}
	tree, err := syntax.Parse(r.Regex, syntax.Perl)
	if err != nil {
		return nil
	}
	// A rule says what may stand around the secret in source code. Prose and URLs
	// allow more, so only the secret's own group is kept.
	f := new(format)
	f.id, _, _ = strings.Cut(r.ID, ".")
	if tree.Op == syntax.OpConcat {
		if i := slices.IndexFunc(tree.Sub, func(s *syntax.Regexp) bool { return s.Op == syntax.OpCapture }); i >= 0 {
			if i > 1 || i == 1 && tree.Sub[0].Op != syntax.OpWordBoundary {
				return nil // it depends on a nearby word
			}
			f.bounded, tree = i+1 < len(tree.Sub), tree.Sub[i]
		}
	}
	prefixes, _ := beginnings(tree)
	if f.prefixes = slices.DeleteFunc(prefixes, unfitPrefix.MatchString); len(f.prefixes) == 0 {
		return nil
	}
	f.pattern = lazily(func() string { return "^(?:" + tree.String() + ")" })
	var examples []string
	for _, list := range exampleList.FindAllStringSubmatch(r.Filter, -1) {
		for _, m := range examplePattern.FindAllStringSubmatch(list[1], -1) {
			examples = append(examples, "(?:"+m[1]+")")
		}
	}
	if examples != nil {
		f.examples = lazily(func() string { return "^(?:" + strings.Join(examples, "|") + ")$" })
	}
	return f
}

func lazily(source func() string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		re := regexp.MustCompile(source()) // a test compiles them all
		re.Longest()
		return re
	})
}

// beginnings returns fixed texts, one of which begins every match, and whether
// they are whole matches.
func beginnings(re *syntax.Regexp) (prefixes []string, whole bool) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{strings.ToLower(string(re.Rune))}, true
	case syntax.OpEmptyMatch, syntax.OpWordBoundary:
		return []string{""}, true
	case syntax.OpCapture:
		return beginnings(re.Sub[0])
	case syntax.OpQuest:
		prefixes, whole = beginnings(re.Sub[0])
		return append(prefixes, ""), whole
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1]; r++ {
				if prefixes = append(prefixes, strings.ToLower(string(r))); len(prefixes) > 6 {
					return []string{""}, false
				}
			}
		}
		return prefixes, true
	case syntax.OpAlternate:
		whole = true
		for _, sub := range re.Sub {
			more, ok := beginnings(sub)
			prefixes, whole = append(prefixes, more...), whole && ok
		}
		return prefixes, whole
	case syntax.OpConcat:
		prefixes = []string{""}
		for _, sub := range re.Sub {
			more, ok := beginnings(sub)
			var longer []string
			for _, prefix := range prefixes {
				for _, next := range more {
					longer = append(longer, prefix+next)
				}
			}
			if prefixes = longer; !ok {
				return prefixes, false
			}
		}
		return prefixes, true
	}
	return []string{""}, false
}
