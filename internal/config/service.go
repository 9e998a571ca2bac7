package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

// Service is something that does work.
type Service struct {
	MCP     *MCP     `yaml:"mcp"`
	Native  *Native  `yaml:"native"`
	OpenAPI *OpenAPI `yaml:"openapi"`
	Page    *Page    `yaml:"page"`

	Base        string                      `yaml:"base"` // of relative paths in input
	Timeout     time.Duration               `yaml:"timeout"`
	Prefix      string                      `yaml:"prefix" empty:"ok"` // of tool names, resolved; may be ""
	AllowHTTP   bool                        `yaml:"allow_http"`
	Concurrency int                         `yaml:"concurrency"`
	Checkpoints map[string]catalog.Settings `yaml:"checkpoints" empty:"ok"`

	Class           catalog.Class `yaml:"class"` // of the results of checkpoints that name none
	policy.Boundary `yaml:",inline"`

	MayAsk      []string `yaml:"may_ask" empty:"ok"`      // of Askable
	URIPrefixes []string `yaml:"uri_prefixes" empty:"ok"` // each is pinned as one resource

	Assertion bool      `yaml:"assertion" empty:"ok"`
	CallsAs   string    `yaml:"calls_as"` // the account whose agent of the service's name may call back
	OAuth     *OAuth    `yaml:"oauth"`
	Admit     *Admit    `yaml:"admit"`
	Instances Instances `yaml:"instances"`

	patterns []string // the keys of Checkpoints that have a star, most specific first
}

// targetKeys are the keys that say how a service is reached. It has exactly one.
var targetKeys = []string{"mcp", "openapi", "page", "native"}

// MCP is an MCP server: a child to start, or an address. Values may hold ${NAME}.
type MCP struct {
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args" empty:"ok" list:"always"`
	Env     map[string]string `yaml:"env" empty:"ok"`
	Dir     string            `yaml:"dir"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers" empty:"ok"`
}

// Settings gives the operator's settings for a checkpoint. Key by key, its exact
// name wins over patterns, and a longer pattern over a shorter. For a native
// service, NAME@VERSION wins over NAME.
func (s *Service) Settings(name string) catalog.Settings {
	settings, patterns := s.Checkpoints[name], s.patterns
	if bare, _, versioned := strings.Cut(name, "@"); versioned && s.Native != nil {
		return settings.Over(s.Settings(bare))
	}
	if patterns == nil { // not from a file
		patterns = s.findPatterns()
	}
	for _, pattern := range patterns {
		if resource.Glob(pattern, name) {
			settings = settings.Over(s.Checkpoints[pattern])
		}
	}
	settings.Class = cmp.Or(settings.Class, s.Class)
	return settings
}

func (s *Service) findPatterns() []string {
	patterns := []string{}
	for name := range s.Checkpoints {
		if strings.Contains(name, "*") {
			patterns = append(patterns, name)
		}
	}
	fixed := func(pattern string) int { return len(pattern) - strings.Count(pattern, "*") }
	slices.SortFunc(patterns, func(a, b string) int { return cmp.Or(fixed(b)-fixed(a), strings.Compare(a, b)) })
	return patterns
}

func (s *Service) defaults() {
	s.Timeout, s.Concurrency = time.Minute, 256
}

var toolPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,65}$`)

func (s *Service) check(c *checker, at Key) {
	name := last(at)
	if !policy.SimpleName.MatchString(name) {
		c.fail(at, fmt.Sprintf("%q cannot be a service's name", name), "Use up to 64 letters, digits, hyphens, underscores and dots.")
	}
	if !c.file.Has(at.At("prefix")...) {
		s.Prefix = name + "_"
	} else if !toolPrefix.MatchString(s.Prefix) {
		c.fail(at.At("prefix"), "the prefix cannot be part of a tool's name", `Use letters, digits, hyphens and underscores, or "" for none.`)
	}
	if strings.HasPrefix(strings.ToLower(s.Prefix), "postern_") {
		c.fail(at.At("prefix"), "tool names that start with postern_ are Postern's own", "Give the service another prefix.")
	}

	given := slices.DeleteFunc(slices.Clone(targetKeys), func(key string) bool { return !c.file.Has(at.At(key)...) })
	if len(given) != 1 {
		c.fail(at, fmt.Sprintf("the service %s must say, once, how it is reached", name), "Give it one "+spelling.Or(targetKeys)+" key.")
	}
	if s.MCP != nil && s.MCP.URL != "" {
		c.targetURL(s.MCP.URL, s.AllowHTTP, at.At("mcp", "url"))
	}
	s.checkFlow(c, at)
	if s.OpenAPI != nil {
		c.openAPI(s, at.At("openapi"))
	}
	s.checkMCP(c, at)
	s.checkAccess(c, at)
	s.patterns = s.findPatterns()
	for name, settings := range s.Checkpoints {
		c.settings(settings, at.At("checkpoints", name))
	}
}

func (m *MCP) check(c *checker, at Key) {
	misplaced, other := []string{"headers"}, "url"
	switch {
	case (m.Command == "") == (m.URL == ""):
		c.fail(at, "mcp needs either command or url", "Give command to start a server, or url to reach one that is running.")
		return
	case m.URL != "":
		misplaced, other = []string{"args", "env", "dir"}, "command"
	}
	for _, key := range misplaced {
		if c.file.Has(at.At(key)...) {
			c.fail(at.At(key), key+" has no effect without "+other, "Remove it.")
		}
	}
	for name := range m.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			c.fail(at.At("env", name), "this cannot be the name of a variable", "Write NAME: value.")
		}
	}
	c.headers(m.Headers, at.At("headers"))
}

// headers quotes no value, since one may be a credential.
func (c *checker) headers(headers map[string]string, at Key) {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			c.fail(at.At(name), "this cannot be the name of a header", "Write Name: value.")
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			c.fail(at.At(name), "the header "+name+" has a line break or control character", "Put it on one line.")
		case seen[strings.ToLower(name)]:
			c.fail(at.At(name), "the header "+name+" is given twice, in different case", "Keep one.")
		}
		seen[strings.ToLower(name)] = true
	}
}

// targetURL checks as much of a service's address as is known before ${NAME} is expanded.
func (c *checker) targetURL(text string, allowHTTP bool, at Key) {
	if strings.HasPrefix(text, "${") {
		return // checked when it is dialled
	}
	u, err := url.Parse(reference.ReplaceAllString(text, "0"))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		c.fail(at, "the url is not an http or https address", `Write it as "https://host/path".`)
	case u.Scheme == "http" && !allowHTTP && !IsLoopback(u.Hostname()):
		c.fail(at, "the url is plain HTTP to another machine, so calls and credentials could be read and changed on the way",
			"Use https, or set allow_http: true on the service if that network is trusted.")
	}
}

func (c *checker) checkServiceNames() {
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.file.Services)) {
		// Rules that restrict ignore case, and a service's name is its default resource.
		if other, ok := seen[strings.ToLower(name)]; ok {
			c.fail(Key{"services", name}, fmt.Sprintf("the services %s and %s differ only by case", other, name), "Rename one.")
		}
		seen[strings.ToLower(name)] = name
	}
}
