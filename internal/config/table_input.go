package config

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/payload"
)

// TableInput is a call's input: YAML, or JSON in a string, which is then taken byte for byte.
type TableInput struct {
	JSON []byte // nil if there is none
	node *yaml.Node
}

// UnmarshalYAML keeps the tree, since the library would round its numbers.
func (in *TableInput) UnmarshalYAML(n *yaml.Node) error {
	in.node = n
	return nil
}

func (in *TableInput) check(c *checker, at Key) {
	if in.node != nil && in.node.Kind == yaml.ScalarNode {
		in.JSON = []byte(in.node.Value)
	} else if in.node != nil {
		in.JSON = c.appendJSON(nil, in.node, at)
	}
}

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// The library reads these as text once they are too long for it, so its tag alone cannot tell.
	paddedNumber = regexp.MustCompile(`^[-+]?[0-9]+$`)
)

func (c *checker) appendJSON(b []byte, n *yaml.Node, at Key) []byte {
	n = follow(n)
	closed := func(b []byte, end byte) []byte {
		if b[len(b)-1] == ',' {
			b = b[:len(b)-1]
		}
		return append(b, end)
	}
	switch tag := n.ShortTag(); {
	case n.Style&yaml.TaggedStyle != 0 && tag != "!!str":
		c.reject(n, at, "YAML reads a value that starts with ! as a tag", "Put the whole value in quotes.")
	case n.Kind == yaml.MappingNode:
		b = append(b, '{')
		for key, value := range distinctMembers(n) {
			if isNull(follow(value)) && follow(value).Value == "" {
				c.reject(key, at, fmt.Sprintf("%q has no value", key.Value), "Put a space after each colon, quote text that has a comma, or write null.")
			}
			b = append(c.appendJSON(append(payload.AppendString(b, key.Value), ':'), value, at), ',')
		}
		return closed(b, '}')
	case n.Kind == yaml.SequenceNode:
		b = append(b, '[')
		for _, item := range n.Content {
			b = append(c.appendJSON(b, item, at), ',')
		}
		return closed(b, ']')
	case n.Style != 0: // in quotes, or a block
	case jsonNumber.MatchString(n.Value):
		return append(b, n.Value...)
	case tag == "!!null":
		return append(b, "null"...)
	case tag == "!!bool":
		return append(b, strings.ToLower(n.Value)...)
	case tag == "!!int" || tag == "!!float" || paddedNumber.MatchString(n.Value):
		c.reject(n, at, fmt.Sprintf("%s could be text or a number", n.Value), "Put text in quotes, and write a number as JSON does.")
	}
	return payload.AppendString(b, n.Value)
}
