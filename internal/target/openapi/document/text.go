package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/payload"
)

// MaxSize bounds a document: all its files together, with YAML aliases written out.
const MaxSize = 128 << 20

// ErrTooLarge means that a document is larger than MaxSize.
var ErrTooLarge = fmt.Errorf("the document is larger than %d MiB", MaxSize>>20)

// ToJSON gives a file of JSON or YAML as compact JSON, with its numbers and its order of members as written.
func ToJSON(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	if start := bytes.TrimSpace(text); bytes.IndexAny(start, "{/") == 0 { // a slash starts a comment
		compact, err := jsontext.AppendFormat(nil, text)
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			if compact, err = fromYAML(text); err != nil { // YAML can start so too
				err = fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(text[:min(int(bad.ByteOffset), len(text))], []byte("\n")), bad.Err)
			}
		}
		return compact, err
	}
	return fromYAML(text)
}

func fromYAML(text []byte) ([]byte, error) {
	var root yaml.Node
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err == nil {
		err = loader.Load(&root)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, yamlError(text, err)
	} else if len(root.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	w := yamlWriter{budget: min(MaxSize, 1<<20+100*len(text))}
	w.value(root.Content[0], 0)
	return w.out, w.err
}

// yamlError names the slips that the parser's own words do not.
func yamlError(text []byte, err error) error {
	for _, slip := range [][2]string{{"\n\t", "a line is indented with a tab"}, {":\u00a0", "a colon has a no-break space after it"}, {"\n```", "it is inside a Markdown fence"}} {
		if bytes.Contains(text, []byte(slip[0])) || bytes.HasPrefix(text, []byte(strings.TrimPrefix(slip[0], "\n"))) {
			return fmt.Errorf("it is not valid YAML, perhaps because %s: %w", slip[1], err)
		}
	}
	return fmt.Errorf("it is not valid YAML: %w", err)
}

type yamlWriter struct {
	out    []byte
	budget int
	err    error
}

// spend stops aliases that stand for far more than was written, or for themselves.
func (w *yamlWriter) spend(n *yaml.Node, depth int) bool {
	if w.budget -= 1 + len(n.Value); w.err == nil && (w.budget < 0 || depth > 500) {
		w.err = fmt.Errorf("line %d: with its aliases written out, it is too large or too deep", n.Line)
	}
	return w.err == nil
}

func (w *yamlWriter) value(n *yaml.Node, depth int) {
	switch {
	case !w.spend(n, depth):
	case n.Alias != nil:
		w.value(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		w.out = append(w.out, '{')
		w.members(n, map[string]bool{}, depth)
		w.out = append(bytes.TrimSuffix(w.out, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, element := range n.Content {
			w.value(element, depth+1)
			w.out = append(w.out, ',')
		}
		w.out = append(bytes.TrimSuffix(w.out, []byte(",")), ']')
	default:
		w.out = appendScalar(w.out, n)
	}
}

// members writes a mapping's own members, and then those that << brings and that are not there yet.
func (w *yamlWriter) members(n *yaml.Node, written map[string]bool, depth int) {
	if !w.spend(n, depth) {
		return
	}
	var merged []*yaml.Node
	if n.Alias != nil {
		merged = []*yaml.Node{n.Alias}
	} else if n.Kind == yaml.SequenceNode {
		merged = n.Content
	}
	own := map[string]bool{}
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content) && w.spend(n.Content[i], depth); i += 2 {
		key := n.Content[i]
		if key.Alias != nil {
			key = key.Alias
		}
		switch {
		case key.ShortTag() == "!!merge":
			merged = append(merged, n.Content[i+1])
		case own[key.Value]:
			w.err = fmt.Errorf("line %d: the key %q is given twice", key.Line, key.Value)
		case !written[key.Value]:
			w.out = append(payload.AppendString(w.out, key.Value), ':')
			w.value(n.Content[i+1], depth+1)
			w.out = append(w.out, ',')
			own[key.Value], written[key.Value] = true, true
		}
	}
	for _, base := range merged {
		w.members(base, written, depth+1)
	}
}

func appendScalar(dst []byte, n *yaml.Node) []byte {
	switch n.ShortTag() {
	case "!!null":
		return append(dst, "null"...)
	case "!!bool", "!!int", "!!float":
		if raw := jsontext.Value(n.Value); raw.IsValid() {
			return append(dst, raw...)
		}
		// As True, +1 or 0x1F. Something like 007 is more likely a code than a number in base eight.
		var v any
		if code := strings.Trim(n.Value, "0123456789") == ""; !code && n.Decode(&v) == nil {
			if raw, err := json.Marshal(v); err == nil {
				return append(dst, raw...)
			}
		}
	}
	return payload.AppendString(dst, n.Value)
}
