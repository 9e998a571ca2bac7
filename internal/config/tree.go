package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// MaxSize is the largest postern.yaml.
	MaxSize = 16 << 20
	// maxValues bounds the file with its aliases written out.
	maxValues = 2_000_000
	maxDepth  = 64

	emptyFile = "the file is empty"
)

// readYAML gives the tree of the one document in text. Whatever walks it after
// this can follow aliases freely: there is no cycle, and their number is bounded.
func readYAML(text []byte) (*yaml.Node, *Problem) {
	problem := func(line, column int, message, remedy string) (*yaml.Node, *Problem) {
		return nil, &Problem{File: ConfigName, Line: max(line, 1), Column: max(column, 1), Message: message, Remedy: remedy}
	}
	if len(text) > MaxSize {
		return problem(1, 1, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20), "Use patterns in place of long lists.")
	}
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return problem(1, 1, err.Error(), "Report this as a fault in Postern.")
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
			line, column, remedy := diagnose(text, bad)
			return problem(line, column, "this is not valid YAML: "+bad.Message, remedy)
		} else if err != nil {
			return problem(1, 1, "this is not valid YAML: "+err.Error(), "Correct it.")
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return problem(document.Line, document.Column, "a second document begins here", "Remove the --- line, and merge the two.")
		}
		root = document.Content[0]
	}
	if root == nil {
		return problem(1, 1, emptyFile, "Run `postern init`, or add accounts, services, expose and entitle.")
	}
	budget := maxValues
	if at := overflow(root, 0, &budget); at != nil {
		return problem(at.Line, at.Column, fmt.Sprintf("with its aliases written out, the file has over %d values or %d levels", maxValues, maxDepth),
			"Use fewer aliases, and none inside its own anchor.")
	}
	return root, nil
}

// diagnose gives the place of a syntax error and its usual cure.
func diagnose(text []byte, bad *yaml.LoadError) (line, column int, remedy string) {
	line, column = bad.Mark.Line, bad.Mark.Column
	if bad.Stage == yaml.ReaderStage {
		return bytes.Count(text[:min(bad.Mark.Index, len(text))], []byte("\n")) + 1, 1, "Save the file as UTF-8, without control characters."
	}
	var source, before string
	if lines := strings.Split(string(text), "\n"); line > 0 && line <= len(lines) {
		source, before = lines[line-1], lines[max(line-2, 0)]
	}
	switch {
	case strings.HasPrefix(strings.TrimLeft(source, " "), "\t"):
		remedy = "Indent with spaces: YAML does not allow tabs."
	case strings.HasPrefix(source, "```"):
		remedy = "Remove the Markdown code fence."
	case strings.Contains(source+before, "\u00a0"):
		remedy = "Replace the no-break spaces on this line or the one above, as text from a web page has them, with plain ones."
	case strings.Contains(bad.Message, "escape"):
		remedy = `Put text that has a backslash in single quotes, or write \\.`
	case bad.ContextMark.Line > 0 && bad.ContextMark.Line != line:
		remedy = fmt.Sprintf("Check the indentation, quotes and brackets from line %d on.", bad.ContextMark.Line)
	default:
		remedy = `Check the indentation and brackets, and quote a value that starts with * ! & @ or {, or has ": " in it.`
	}
	return line, column, remedy
}

// overflow gives the node at which the tree becomes too large or too deep, or nil.
func overflow(n *yaml.Node, depth int, budget *int) *yaml.Node {
	if *budget -= 1 + len(n.Value)/64; *budget < 0 || depth > maxDepth {
		return n
	}
	if n.Alias != nil && overflow(n.Alias, depth+1, budget) != nil {
		return n
	}
	for _, child := range n.Content {
		if at := overflow(child, depth+1, budget); at != nil {
			return at
		}
	}
	return nil
}

func follow(n *yaml.Node) *yaml.Node {
	for n.Alias != nil {
		n = n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isMerge(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }

// merged gives the mappings that the value of a << key names.
func merged(value *yaml.Node) []*yaml.Node {
	if value = follow(value); value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

// members gives a mapping's own keys and values, and then those merged into it
// with <<. Of two with one name, the first counts.
func members(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) { eachMember(n, yield) }
}

// distinctMembers gives only the members that count.
func distinctMembers(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		seen := map[string]bool{}
		eachMember(n, func(key, value *yaml.Node) bool {
			again := seen[key.Value] || key.Kind != yaml.ScalarNode
			seen[key.Value] = true
			return again || yield(key, value)
		})
	}
}

func eachMember(n *yaml.Node, yield func(key, value *yaml.Node) bool) bool {
	if n = follow(n); n.Kind != yaml.MappingNode {
		return true
	}
	var bases []*yaml.Node
	for i := 0; i+1 < len(n.Content); i += 2 {
		if key := follow(n.Content[i]); isMerge(key) {
			bases = append(bases, merged(n.Content[i+1])...)
		} else if !yield(key, n.Content[i+1]) {
			return false
		}
	}
	for _, base := range bases {
		if !eachMember(base, yield) {
			return false
		}
	}
	return true
}

// Position gives the line and column of a key or, if it is absent, of the nearest one around it.
func (f *File) Position(at ...any) (line, column int) {
	if f.root == nil {
		return 1, 1
	}
	place, _ := find(f.root, at)
	return place.Line, place.Column
}

// Has reports whether the file spells out a key.
func (f *File) Has(at ...any) bool {
	if f.root == nil {
		return false
	}
	_, found := find(f.root, at)
	return found
}

func find(n *yaml.Node, at Key) (place *yaml.Node, found bool) {
	place = n
	for _, step := range at {
		var next *yaml.Node
		if i, ok := step.(int); !ok {
			for key, value := range members(n) {
				if key.Value == step {
					place, next = key, value
					break
				}
			}
		} else if n = follow(n); n.Kind == yaml.SequenceNode && i < len(n.Content) {
			place, next = n.Content[i], n.Content[i]
		}
		if next == nil {
			return place, false
		}
		n = next
	}
	return place, true
}
