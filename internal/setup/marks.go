package setup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/payload"
)

// marks are what init proposes for one tool.
type marks struct{ untrusted, private, sends bool }

// A family is a kind of well-known server. It is known by a tool's name, since
// one server can be started in many ways. Each pattern is of tool names.
type family struct {
	known, untrusted, private, sends *regexp.Regexp
	writesSend                       bool     // whatever it writes, others can read
	destination                      []string // the arguments that together say where
	trusted                          []string
}

var (
	re     = regexp.MustCompile
	always = re(``)
	// The first that fits a service is taken.
	families = []family{{
		// Browsers. Pages count as private only if the operator says so: else every second step would ask.
		known: re(`^(browser_navigate|puppeteer_navigate|navigate_page)$`), untrusted: always,
		sends:   re(`navigate(_page)?$|new_page|tabs?(_new)?$|type|fill|evaluate|run_code|upload|dialog`),
		trusted: []string{"localhost", "127.0.0.1"},
	}, {
		// GitHub, GitLab and their like.
		known:     re(`^(create|list|get)_(pull|merge)_requests?$|^pull_request_read$`),
		untrusted: re(`issue|_request|comment|discussion|notification|search|file|commit|release|gist|log`),
		private:   re(`file|code|commit|diff|tree|secret|alert|log|artifact|gist`), writesSend: true, destination: []string{"owner", "repo"},
	}, {
		known:     re(`^slack_|^conversations_(history|add_message)$`),
		untrusted: re(`history|replies|thread|search|read|message`), private: always, writesSend: true, destination: []string{"channel_id"},
	}, {
		// Mail and calendars.
		known: re(`^(send|search|read)_(g?e?mail)|^list_(calendars|events)$`), untrusted: always, private: always,
		sends: re(`send|reply|forward|event|filter|share`),
	}, {
		// Trackers and wikis.
		known: re(`^(jira|confluence|notion)_|^(create|list)_issues?$|^api_post_search$`), untrusted: always, private: always,
		sends: re(`comment|share`),
	}, {
		// Searches. A query reaches the provider, and not whoever wrote a page.
		known: re(`web_search|^tavily_|^firecrawl_|^resolve_library_id$`), untrusted: always,
	}, {
		// Files, repositories, memory and databases.
		known: re(`^(list_allowed_directories|git_status|read_graph|read_query|execute_sql|query)$`), private: always, sends: re(`push`),
	}}

	readsName = re(`(^|_)(get|list|search|read|history|replies|download)(_|$)`)
	sendsName = re(`(^|_)(send|post|publish|upload|push|share|forward|reply|tweet|webhook)(_|$)`)

	// These serve their own documentation, and fetch nothing on a visitor's behalf.
	documentation = []string{"developer.mozilla.org", "docs.python.org", "nodejs.org", "www.typescriptlang.org", "react.dev",
		"doc.rust-lang.org", "docs.rs", "docs.oracle.com", "en.cppreference.com", "www.postgresql.org", "docs.github.com"}
)

func toolName(p catalog.Published) string { return strings.ToLower(config.Words(p.Name)) }

func hasArguments(p catalog.Published, names ...string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		return !holdsText(payload.Get(p.Definition, "inputSchema", "properties", name))
	})
}

// marksOf goes by a tool's family, if it has one, and else by its annotations.
func marksOf(p catalog.Published, f *family, takesURL bool) (m marks) {
	name, world := toolName(p), string(payload.Get(p.Definition, "annotations", "openWorldHint"))
	says := string(payload.Get(p.Definition, "annotations", "readOnlyHint"))
	reads := says == "true" || says == "" && readsName.MatchString(name)
	if f == nil {
		m = marks{untrusted: world == "true", private: reads && world != "true" && !takesURL}
		m.sends = !reads && (world == "true" || world == "" && sendsName.MatchString(name))
	} else {
		fits := func(pattern *regexp.Regexp) bool { return pattern != nil && pattern.MatchString(name) }
		if m = (marks{fits(f.untrusted), fits(f.private), !reads && fits(f.sends)}); f.writesSend && !reads {
			return marks{sends: true}
		}
	}
	if takesURL && world != "false" { // a URL can carry anything, also in a read
		m.untrusted, m.sends = true, true
	}
	return m
}

// proposeMarks marks each tool. All that the service does is its default, so
// that a tool which is pinned later starts out marked.
func (s *service) proposeMarks() {
	prose := slices.DeleteFunc(slices.Clone(s.offer.Checkpoints), func(p catalog.Published) bool { return !p.Kind.IsProse() })
	defer s.markProse(prose)
	var f *family
	if i := slices.IndexFunc(families, func(f family) bool {
		return slices.ContainsFunc(s.offer.Checkpoints, func(p catalog.Published) bool { return !p.Kind.IsProse() && f.known.MatchString(toolName(p)) })
	}); i >= 0 {
		f = &families[i]
	}
	for _, p := range s.offer.Checkpoints {
		if strings.Contains(p.Name, "*") || p.Kind.IsProse() {
			continue
		}
		i := slices.IndexFunc(s.tools, func(t tool) bool { return t.name == p.Name })
		if i < 0 {
			i, s.tools = len(s.tools), append(s.tools, tool{name: p.Name})
		}
		t := &s.tools[i]
		takesURL := slices.ContainsFunc(t.resources, func(template string) bool { return strings.HasPrefix(template, hostsRoot+"/") })
		t.marks = marksOf(p, f, takesURL)
		t.browses = takesURL && t.sends && catalog.Propose(p).Effect == catalog.Read
		s.marks = marks{s.marks.untrusted || t.untrusted, s.marks.private || t.private, s.marks.sends || t.sends}
		switch {
		case !t.sends:
		case takesURL && f != nil && f.trusted != nil:
			s.trusted = f.trusted
		case takesURL && len(prose)+1 == len(s.offer.Checkpoints) && p.Name == "fetch" && payload.Get(p.Definition, "inputSchema", "properties", "start_index") != nil:
			s.trusted, t.fetches = documentation, catalog.Propose(p).Effect != catalog.Read
		case f != nil && t.resources == nil && s.folders == nil && hasArguments(p, f.destination...):
			t.resources = []string{s.name + "/{" + strings.Join(f.destination, "}/{") + "}"}
		}
	}
}

// markProse marks prompts and resources by kind. They can hold whatever the
// service's tools return, and a resource is the service's own data.
func (s *service) markProse(prose []catalog.Published) {
	for _, kind := range []catalog.Kind{catalog.Prompt, catalog.Resource} {
		t, found := tool{name: string(kind) + ":*", marks: marks{untrusted: s.marks.untrusted, private: s.marks.private || kind == catalog.Resource}}, false
		for _, p := range prose {
			if p.Kind == kind {
				found, t.sends = true, t.sends || fetching.Match(p.Definition)
			}
		}
		if t.untrusted = t.untrusted || t.sends; found {
			s.tools = append(s.tools, t)
		}
	}
}

// fetching finds a prompt that takes a URL, and a template of web addresses.
var fetching = re(`"name"\s*:\s*"\w*(?i:url)s?"|"uriTemplate"\s*:\s*"(https?:|[^"]*\{\+?\w*(?i:url)\})`)
