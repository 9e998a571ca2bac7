package setup

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/setup/clientfile"
)

// Whoever can write these can make the user's own tools run code, or point a client round Postern.
var sensitive = []string{".git/**", ".env*/**", ".mcp.json", ".claude/**", ".claude.json", ".cursor/**", ".vscode/**",
	"*.code-workspace", "claude_desktop_config.json", "Code/User/**"}

const header = "# yaml-language-server: $schema=" + config.SchemaName + `
# After a change here, run "postern pin" if it concerns a service, and then "postern apply".
accounts:
  me: {roles: [admin]} # in the console, an admin can read the audit log and pause

`

const example = `# services:
#   files:
#     mcp: {command: npx, args: [-y, "@modelcontextprotocol/server-filesystem@2026.8.31", /srv/work]}
#     base: /srv/work
#     checkpoints:
#       read_text_file: {resource: "files/{path:path}"}
# expose:
#   - checkpoints: [files/read_text_file]
# entitle:
#   - to: ["account:me"]
#     checkpoints: ["files/*"]
#     resources: ["files/srv/work/**"]
`

const rateLimit = `
layers:
  - name: everyday
    rules:
      # Far above ordinary work. It stops an agent that runs in a loop.
      - id: rate
        limit: {calls: 1200, per: 1m}
`

// render writes postern.yaml. A service that did not start is there in comments, ready to be switched on.
func render(services []*service) []byte {
	var y yaml
	y.WriteString(header)
	if len(services) == 0 {
		y.WriteString(example)
		return []byte(y.String())
	}
	y.line("# Reads and harmless writes run at once. The rest is high risk, and waits for you to confirm it.")
	y.line("# Once an agent has read from both an untrusted and a private tool, one that sends waits for you too.")
	y.line("services:")
	y.each(services, (*yaml).service)
	y.line("\n# Agents see what is pinned, exposed here and entitled below. New tools stay hidden until you pin them.")
	y.line("expose:\n  - checkpoints: [\"*\"]\n    via: [mcp, http]\n\nentitle:")
	y.each(services, (*yaml).entitlement)
	y.WriteString(rateLimit)
	y.each(services, (*yaml).confirmation)
	y.each(services, (*yaml).fetching)
	return []byte(y.String())
}

type yaml struct{ strings.Builder }

func (y *yaml) line(format string, args ...any) { _, _ = fmt.Fprintf(y, format+"\n", args...) }

func (y *yaml) each(services []*service, write func(*yaml, *service)) {
	for _, s := range services {
		var part yaml
		write(&part, s)
		if s.failure == nil {
			y.WriteString(part.String())
			continue
		}
		for line := range strings.Lines(part.String()) {
			y.WriteString("# " + line)
		}
	}
}

func (y *yaml) service(s *service) {
	if s.failure != nil {
		y.line(`  # Left out. Once it works, remove the first "# " of its lines here and under entitle, and give its`)
		y.line(`  # path arguments a resource template.`)
	}
	y.line("  %s:\n    mcp:", scalar(s.name))
	y.field("command", s.Command)
	y.field("url", s.URL)
	if len(s.Args) > 0 {
		y.line("      args: %s", list(s.Args))
	}
	y.field("dir", s.Dir)
	y.mapping("env", s.Env)
	y.mapping("headers", s.Headers)
	if len(s.folders) > 0 {
		y.line("    base: %s  # where relative paths start", scalar(s.folders[0]))
	}
	y.checkpoints(s)
}

func (y *yaml) entitlement(s *service) {
	y.line("  - to: [\"account:me\"]\n    checkpoints: %s", list([]string{s.name + "/*"}))
	if len(s.entitled) > 0 {
		y.line("    resources: %s", list(s.entitled))
	}
	if len(s.pathless) > 0 {
		y.line("  - to: [\"account:me\"]  # by name, so that a later tool with no template is not let through")
		y.line("    checkpoints: %s", list(s.pathless))
	}
}

func (y *yaml) confirmation(s *service) {
	if !slices.ContainsFunc(s.tools, func(t tool) bool { return t.writesFiles }) {
		return
	}
	y.line("      # Writing these could run code or change what a client may do, so it asks at any depth.")
	y.line("      - id: %s\n        checkpoints: %s", scalar(s.name+"-sensitive"), list([]string{s.name + "/*"}))
	y.line("        effect: [write, destructive]\n        resources: [")
	patterns := sensitive
	if s.origin.Client == clientfile.Other {
		patterns = append(slices.Clip(patterns), resource.Escape(filepath.Base(s.origin.Path)))
	}
	for some := range slices.Chunk(patterns, 4) {
		y.WriteString("         ")
		for _, pattern := range some {
			y.WriteString(" " + scalar(s.name+"/**/"+pattern) + ",")
		}
		y.line("")
	}
	y.line("          ]\n        require: {confirm: true}")
}

func (y *yaml) field(key, value string) {
	if value != "" {
		y.line("      %s: %s", key, scalar(value))
	}
}

func (y *yaml) mapping(key string, values map[string]string) {
	if len(values) > 0 {
		y.line("      %s:", key)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		y.line("        %s: %s", scalar(name), scalar(values[name]))
	}
}

var (
	plain   = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)
	keyword = regexp.MustCompile(`(?i)^(true|false|null|y|n|yes|no|on|off)$`)
)

// scalar quotes all but the plainest text. Each escape that Go writes means the same in YAML.
func scalar(text string) string {
	if plain.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = scalar(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// checkpoints writes a service's trusted destinations and the settings of its tools.
func (y *yaml) checkpoints(s *service) {
	if s.trusted != nil {
		y.line("    trusted: [  # sending to these never asks")
		for some := range slices.Chunk(s.trusted, 4) {
			y.line("      %s/%s,", hostsRoot, strings.Join(some, ", "+hostsRoot+"/"))
		}
		y.line("      ]")
	}
	var lines yaml
	entry := func(name string, settings []string) {
		if settings != nil {
			lines.line("      %s: {%s}", scalar(name), strings.Join(settings, ", "))
		}
	}
	entry("*", s.marks.unlike(marks{}))
	for _, t := range s.tools {
		var settings []string
		if len(t.resources) == 1 {
			settings = append(settings, "resource: "+scalar(t.resources[0]))
		} else if t.resources != nil {
			settings = append(settings, "resource: "+list(t.resources))
		}
		if t.lowered {
			settings = append(settings, "risk: medium")
		}
		if t.reads {
			settings = append(settings, "effect: read")
		}
		entry(t.name, append(settings, t.unlike(s.marks)...))
	}
	if lines.Len() > 0 {
		y.WriteString("    checkpoints:\n" + lines.String())
	}
}

// unlike gives the settings in which m differs from defaults.
func (m marks) unlike(defaults marks) (settings []string) {
	add := func(name string, mine, theirs bool) {
		if mine != theirs {
			settings = append(settings, name+": "+strconv.FormatBool(mine))
		}
	}
	add(catalog.Untrusted, m.untrusted, defaults.untrusted)
	add(catalog.Private, m.private, defaults.private)
	add(catalog.Sends, m.sends, defaults.sends)
	return settings
}
