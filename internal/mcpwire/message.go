// Package mcpwire frames MCP for both sides of Postern: JSON-RPC messages as spans of the bytes that arrived,
// server-sent events, and the names and headers of the two protocol eras. It never decodes what it only relays.
package mcpwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Errors of Parse and Split, which answer to CodeParse and CodeInvalidRequest.
var (
	ErrSyntax  = errors.New("not valid JSON")
	ErrInvalid = errors.New("not a JSON-RPC 2.0 message")
)

// Message is one JSON-RPC message. Its slices point into the bytes given to Parse and are nil for absent members.
type Message struct {
	ID     []byte // a string, a number, or null in a reply to a request that could not be read
	Method string
	Params []byte
	Result []byte
	Error  []byte
}

// IsRequest reports whether m asks for a reply.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsNotification reports whether m has a method and wants no reply.
func (m *Message) IsNotification() bool { return m.Method != "" && m.ID == nil }

// IsResponse reports whether m is a reply.
func (m *Message) IsResponse() bool { return m.Method == "" }

// scanner reads in place: a decoder does not copy what a bytes.Buffer holds.
type scanner struct {
	source bytes.Buffer
	jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func scan(raw []byte, options ...jsontext.Options) *scanner {
	s := scanners.Get().(*scanner)
	s.source = *bytes.NewBuffer(raw)
	s.Reset(&s.source, options...)
	return s
}

func (s *scanner) release() {
	s.source = bytes.Buffer{}
	s.Reset(&s.source)
	scanners.Put(s)
}

// span checks the next value and returns its place in raw.
func (s *scanner) span(raw []byte) ([]byte, error) {
	value, err := s.ReadValue()
	if err != nil {
		return nil, syntax(err)
	}
	end := int(s.InputOffset())
	return raw[end-len(value) : end : end], nil
}

// finish reads the closing bracket and makes sure that nothing follows it.
func (s *scanner) finish() error {
	if _, err := s.ReadToken(); err != nil {
		return syntax(err)
	}
	if _, err := s.ReadToken(); err != io.EOF {
		return fmt.Errorf("%w: more follows the message", ErrSyntax)
	}
	return nil
}

// syntax gives the cause and place only: the decoder's own text quotes the input, which may be withheld.
func syntax(err error) error {
	var at *jsontext.SyntacticError
	switch {
	case !errors.As(err, &at) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: it ends early", ErrSyntax)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("%w: duplicate member name at byte %d", ErrSyntax, at.ByteOffset)
	}
	return fmt.Errorf("%w: bad syntax or invalid UTF-8 at byte %d", ErrSyntax, at.ByteOffset)
}

// Parse reads one message in a single pass that refuses duplicate names and invalid UTF-8 at any depth.
// With an error, the message holds what was read before it, so that a reply can carry the ID.
func Parse(raw []byte) (Message, error) {
	var m Message
	s := scan(raw)
	defer s.release()
	if s.PeekKind() != '{' {
		if _, err := s.span(raw); err != nil {
			return m, err
		}
		return m, fmt.Errorf("%w: not an object", ErrInvalid)
	}
	_, _ = s.ReadToken() // the brace just seen
	var version, method []byte
	for s.PeekKind() != '}' {
		name, err := s.span(raw)
		if err != nil {
			return m, err
		}
		value, err := s.span(raw)
		if err != nil {
			return m, err
		}
		switch string(text(name)) {
		case "jsonrpc":
			version = value
		case "method":
			method = value
		case "id":
			switch jsontext.Value(value).Kind() {
			case '"', '0', 'n':
				m.ID = value
			default:
				return m, fmt.Errorf("%w: id must be a string or a number", ErrInvalid)
			}
		case "params":
			m.Params = unlessNull(value)
		case "result":
			m.Result = value
		case "error":
			m.Error = unlessNull(value)
		}
	}
	if err := s.finish(); err != nil {
		return m, err
	}
	if m.Error != nil {
		m.Result = unlessNull(m.Result)
	}
	m.Method = string(text(method))
	problem := ""
	switch {
	case string(text(version)) != "2.0":
		problem = `jsonrpc must be "2.0"`
	case m.Method != "" && (m.Result != nil || m.Error != nil):
		problem = "it is both a request and a reply"
	case m.Method != "" && string(m.ID) == "null":
		problem = "a request's id cannot be null"
	case m.Params != nil && m.Params[0] != '{' && m.Params[0] != '[':
		problem = "params must be an object or an array"
	case m.Method == "" && (m.Result == nil) == (m.Error == nil):
		problem = "it needs one of method, result and error"
	case m.Error != nil && m.Error[0] != '{':
		problem = "error must be an object"
	default:
		return m, nil
	}
	return m, fmt.Errorf("%w: %s", ErrInvalid, problem)
}

// text is the content of a checked JSON string, or nil for any other value.
func text(raw []byte) []byte {
	if len(raw) == 0 || raw[0] != '"' {
		return nil
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw)
	return unquoted
}

func unlessNull(raw []byte) []byte {
	if string(raw) == "null" {
		return nil
	}
	return raw
}

// IsBatch reports whether raw starts as an array.
func IsBatch(raw []byte) bool {
	raw = bytes.TrimLeft(raw, " \t\r\n")
	return len(raw) > 0 && raw[0] == '['
}

// Split returns the elements of a batch. It leaves strictness to Parse, so that one bad message spoils no other.
func Split(raw []byte) ([][]byte, error) {
	if !IsBatch(raw) {
		return nil, fmt.Errorf("%w: not a batch", ErrInvalid)
	}
	s := scan(raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	defer s.release()
	_, _ = s.ReadToken() // the bracket just seen
	var parts [][]byte
	for s.PeekKind() != ']' {
		part, err := s.span(raw)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if err := s.finish(); err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("%w: the batch is empty", ErrInvalid)
	}
	return parts, nil
}

// AppendRequest appends a request, or a notification if id is nil. Params may be nil.
func AppendRequest(dst, id []byte, method string, params []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0",`...)
	if id != nil {
		dst = append(append(append(dst, `"id":`...), id...), ',')
	}
	dst, _ = jsontext.AppendQuote(append(dst, `"method":`...), method) // invalid UTF-8 is replaced
	if params != nil {
		dst = append(append(dst, `,"params":`...), params...)
	}
	return append(dst, '}')
}

// AppendResult appends a successful reply.
func AppendResult(dst, id, result []byte) []byte { return appendReply(dst, id, `,"result":`, result) }

// AppendFault appends a reply that carries a whole error object. A nil id is written as null.
func AppendFault(dst, id, object []byte) []byte { return appendReply(dst, id, `,"error":`, object) }

// AppendError appends an error reply. Data may be nil.
func AppendError(dst, id []byte, code int, message string, data []byte) []byte {
	object := strconv.AppendInt([]byte(`{"code":`), int64(code), 10)
	object, _ = jsontext.AppendQuote(append(object, `,"message":`...), message) // invalid UTF-8 is replaced
	if data != nil {
		object = append(append(object, `,"data":`...), data...)
	}
	return AppendFault(dst, id, append(object, '}'))
}

func appendReply(dst, id []byte, member string, value []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	dst = append(append(dst, `{"jsonrpc":"2.0","id":`...), id...)
	return append(append(append(dst, member...), value...), '}')
}
