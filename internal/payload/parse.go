// Package payload reads and edits JSON exactly: numbers never pass through
// float64, and whatever is not edited stays byte for byte.
package payload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// Default limits on one input and one result, in bytes, and the limit on nesting.
const (
	MaxInput  = 4 << 20
	MaxResult = 32 << 20
	MaxDepth  = 128
)

// maxExponentDigits keeps the exponent of every parsed number within an int64.
const maxExponentDigits = 15

// Check reports whether raw is one JSON value in valid UTF-8, with no duplicate
// member names, nested at most MaxDepth deep. Its errors quote nothing of raw.
//
// Unlike Parse, it lets a string value hold an escaped half of a surrogate pair.
// JavaScript servers send those whenever they cut a text short.
func Check(raw []byte) error {
	p := parser{text: view(raw)}
	p.names = make([]string, 0, 16)
	_, err := p.document()
	return err
}

// Parse checks raw and returns it as a tree of map[string]any, []any, string,
// encoding/json.Number, bool and nil. The tree shares no memory with raw.
func Parse(raw []byte) (any, error) {
	p := parser{text: string(raw), build: true, strict: true}
	return p.document()
}

// view reads b as a string without copying. The string must not outlive the call.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

type parser struct {
	text    string
	at      int
	build   bool
	strict  bool     // refuse half of a surrogate pair, and an exponent beyond an int64
	lenient bool     // decode half of a surrogate pair as U+FFFD
	names   []string // of the open objects, when no map is built to hold them

	outline bool // note each value in nodes, and write the canonical form to out
	nodes   []node
	out     []byte
	spans   []span // of the members of the open objects, in out
	respelt bool   // the last string has an escape that may not be canonical
}

func (p *parser) fail(what string) error {
	if p.at >= len(p.text) {
		return fmt.Errorf("the JSON ends too early, at byte %d", len(p.text))
	}
	return fmt.Errorf("%s at byte %d of the JSON", what, p.at)
}

func (p *parser) document() (any, error) {
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if p.peek(); p.at < len(p.text) {
		return nil, p.fail("text after the value")
	}
	return v, nil
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func (p *parser) value(depth int) (any, error) {
	if p.outline {
		return nil, p.note(depth)
	}
	return p.read(depth)
}

func (p *parser) read(depth int) (any, error) {
	switch c := p.peek(); c {
	case '{', '[':
		if depth == MaxDepth {
			return nil, p.fail(fmt.Sprintf("nesting deeper than %d", MaxDepth))
		}
		p.take()
		if c == '{' {
			return p.object(depth + 1)
		}
		return p.array(depth + 1)
	case '"':
		start := p.at
		s, err := p.string(p.build)
		if err != nil {
			return nil, err
		}
		if p.writeString(start); p.build {
			return s, nil
		}
		return nil, nil
	case 't':
		return true, p.word("true")
	case 'f':
		return false, p.word("false")
	case 'n':
		return nil, p.word("null")
	}
	return p.number()
}

func (p *parser) word(w string) error {
	if !strings.HasPrefix(p.text[p.at:], w) {
		return p.fail("unexpected character")
	}
	if p.at += len(w); p.outline {
		p.out = append(p.out, w...)
	}
	return nil
}

// more consumes a comma or the closing bracket.
func (p *parser) more(closing byte) (bool, error) {
	c := p.peek()
	if c != ',' && c != closing {
		return false, p.fail("missing comma or bracket")
	}
	p.take()
	return c == ',', nil
}

func (p *parser) object(depth int) (any, error) {
	var members map[string]any
	if p.build {
		members = map[string]any{}
	}
	if p.peek() == '}' {
		p.take()
		return members, nil
	}
	first, firstSpan := len(p.names), len(p.spans)
	for more := true; more; {
		if p.peek() != '"' {
			return nil, p.fail("missing member name")
		}
		start := p.at
		name, err := p.string(true)
		if err != nil {
			return nil, err
		}
		written, nameEnd, member := len(p.out), p.at, len(p.nodes)
		p.writeString(start)
		if p.peek() != ':' {
			return nil, p.fail("missing colon")
		}
		p.take()
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		if members == nil && len(p.names)-first == 24 { // searching the list would turn quadratic
			members = map[string]any{}
			for _, earlier := range p.names[first:] {
				members[earlier] = nil
			}
		}
		var duplicate bool
		if members != nil {
			before := len(members)
			members[name] = v
			duplicate = len(members) == before
		} else {
			duplicate = slices.Contains(p.names[first:], name)
			p.names = append(p.names, name)
		}
		if duplicate {
			p.at = start
			return nil, p.fail("duplicate member name")
		}
		if p.outline {
			p.spans = append(p.spans, span{name, written, len(p.out)})
			n := &p.nodes[member]
			n.name, n.nameEnd, n.escaped = int32(start+1), int32(nameEnd-1), len(name) != nameEnd-start-2
		}
		if more, err = p.more('}'); err != nil {
			return nil, err
		}
	}
	p.sortMembers(p.spans[firstSpan:])
	p.names, p.spans = p.names[:first], p.spans[:firstSpan]
	return members, nil
}

func (p *parser) array(depth int) (any, error) {
	var elements []any
	more := p.peek() != ']'
	if !more {
		p.take()
	}
	if p.build {
		elements = make([]any, 0, 2)
	}
	for more {
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		if p.build {
			elements = append(elements, v)
		}
		if more, err = p.more(']'); err != nil {
			return nil, err
		}
	}
	if !p.build {
		return nil, nil
	}
	return elements, nil
}

func (p *parser) number() (any, error) {
	start := p.at
	p.accept('-')
	if !p.accept('0') && p.digits() == "" {
		return nil, p.fail("unexpected character")
	}
	if p.accept('.') && p.digits() == "" {
		return nil, p.fail("malformed number")
	}
	if p.accept('e') || p.accept('E') {
		_ = p.accept('+') || p.accept('-')
		exponent := p.digits()
		if exponent == "" {
			return nil, p.fail("malformed number")
		}
		if p.strict && len(strings.TrimLeft(exponent, "0")) > maxExponentDigits {
			p.at = start
			return nil, p.fail("number out of range")
		}
	}
	n := json.Number(p.text[start:p.at])
	if p.outline {
		p.out = appendNumber(p.out, n)
	}
	if !p.build {
		return nil, nil
	}
	return n, nil
}

func (p *parser) accept(c byte) bool {
	if p.at < len(p.text) && p.text[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *parser) digits() string {
	start := p.at
	for p.at < len(p.text) && p.text[p.at]-'0' <= 9 {
		p.at++
	}
	return p.text[start:p.at]
}
