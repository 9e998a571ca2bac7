package config

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
)

// Equal reports whether both files have the same bytes.
func (s Source) Equal(other Source) bool {
	return bytes.Equal(s.Config, other.Config) && bytes.Equal(s.Lock, other.Lock)
}

// Diff describes, for a terminal, what applying next in place of active would
// change. It is empty if the two are Equal. The configuration is compared by its
// meaning: aliases are written out, and comments, which may hold anything, left
// out. Literal credentials are numbered, so a changed one shows and its value does not.
func Diff(active, next Source) string {
	if active.Equal(next) {
		return ""
	}
	numbers := map[string]int{}
	mask := func(secret string) string {
		if numbers[secret] == 0 {
			numbers[secret] = len(numbers) + 1
		}
		return fmt.Sprintf("<credential %d>", numbers[secret])
	}
	before, after := outline(active.Config, mask), outline(next.Config, mask)

	var out strings.Builder
	if changes := diff.Diff("active", before, ConfigName, after); changes != nil {
		out.WriteString(ConfigName + ":\n")
		for line := range strings.Lines(string(changes)) {
			// The diff's context is not needed: each line has its whole key.
			if (line[0] == '+' || line[0] == '-') && line[1] == ' ' {
				out.WriteString("  " + line)
			}
		}
	}
	if pins := pinChanges(active.Lock, next.Lock); pins != nil {
		out.WriteString(LockName + ":\n")
		for _, line := range pins {
			out.WriteString("  " + payload.Visible(line) + "\n")
		}
	}
	if out.Len() == 0 {
		return "Only comments or layout differ.\n"
	}
	return out.String()
}

// outline gives one line for each setting and each rule, with the way to it.
func outline(config []byte, mask func(string) string) []byte {
	if len(config) == 0 {
		return nil
	}
	root, problem := readYAML(config)
	if problem != nil {
		return fmt.Appendf(nil, " (cannot be read, at line %d)\n", problem.Line)
	}
	o := outliner{masked: map[*yaml.Node]string{}}
	eachValue(root, func(name string, n *yaml.Node) {
		if text := maskCredentials(name, n.Value, mask); text != n.Value {
			o.masked[n] = text
		}
	})
	o.write("", root)
	return o.Bytes()
}

type outliner struct {
	bytes.Buffer
	masked map[*yaml.Node]string
}

func (o *outliner) write(path string, n *yaml.Node) {
	n = follow(n)
	switch {
	case n.Kind == yaml.MappingNode && len(n.Content) > 0:
		for key, value := range distinctMembers(n) {
			o.write(strings.TrimPrefix(path+"."+key.Value, "."), value)
		}
	case path == "layers" && n.Kind == yaml.SequenceNode:
		for _, layer := range n.Content {
			name := ""
			for key, value := range distinctMembers(layer) {
				if key.Value == "name" {
					name = follow(value).Value
				}
			}
			o.write("layers."+name, layer)
		}
	case n.Kind == yaml.SequenceNode && len(n.Content) > 0 && follow(n.Content[0]).Kind == yaml.MappingNode:
		for _, item := range n.Content {
			o.line(path, item)
		}
	default:
		o.line(path, n)
	}
}

func (o *outliner) line(path string, n *yaml.Node) {
	o.WriteString(" " + payload.Visible(path+": "+o.inline(n)) + "\n")
}

func (o *outliner) inline(n *yaml.Node) string {
	var parts []string
	switch n = follow(n); n.Kind {
	case yaml.MappingNode:
		for key, value := range distinctMembers(n) {
			parts = append(parts, o.inline(key)+": "+o.inline(value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, o.inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	text, ok := o.masked[n]
	if !ok {
		text = n.Value
	}
	if text == "" || strings.ContainsAny(text, ` ,[]{}"\`) {
		return fmt.Sprintf("%q", text)
	}
	return text
}

func pinChanges(active, next []byte) (lines []string) {
	if bytes.Equal(active, next) {
		return nil
	}
	before, err := catalog.ParseLock(active)
	if err != nil {
		return []string{"(the active one cannot be read)"}
	}
	after, err := catalog.ParseLock(next)
	if err != nil {
		return []string{"(cannot be read)"}
	}
	for _, cp := range after.All() {
		change := catalog.Change{ID: cp.ID(), Old: before.ByKey(cp.Service, cp.Key()), New: cp, Kind: catalog.ChangedSettings}
		switch {
		case change.Old == nil:
			lines = append(lines, fmt.Sprintf("+ %s (%s, %s risk)", cp.Ref(), cp.Effect, cp.Risk))
			continue
		case change.Old.Digest == cp.Digest:
			continue
		case change.Old.Fingerprint != cp.Fingerprint:
			change.Kind = catalog.ChangedDefinition
		}
		// An agent might have written the lock file, so the change is shown as pin would show it.
		lines = append(lines, strings.Split(strings.TrimRight(change.String(), "\n"), "\n")...)
	}
	for _, cp := range before.All() {
		if after.ByKey(cp.Service, cp.Key()) == nil {
			lines = append(lines, "- "+cp.Ref())
		}
	}
	return lines
}
