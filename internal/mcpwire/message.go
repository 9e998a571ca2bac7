// Package mcpwire frames MCP for both sides of Postern: JSON-RPC messages as spans of the bytes that arrived,
// server-sent events, and the names and headers of the two protocol eras. It never decodes what it only relays.
package mcpwire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/payload"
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

// IsResponse reports whether m is a reply.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Parse reads one message in a single pass that is as strict as payload.Check. A result, an error and each member of
// params may be nested payload.MaxDepth deep. With an error, the message holds what was read before it, so that a
// reply can carry the ID. No error quotes the input.
func Parse(raw []byte) (Message, error) {
	var m Message
	var version, method, id []byte
	err := payload.CheckEnvelope(raw, "params", func(name string, value []byte) {
		switch name {
		case "jsonrpc":
			version = value
		case "method":
			method = value
		case "id":
			id = value
		case "params":
			m.Params = unlessNull(value)
		case "result":
			m.Result = value
		case "error":
			m.Error = unlessNull(value)
		}
	})
	if kind := jsontext.Value(id).Kind(); kind == '"' || kind == '0' || kind == 'n' {
		m.ID = id
	}
	if err != nil {
		return m, fmt.Errorf("%w: %w", ErrSyntax, err)
	}
	if m.Error != nil {
		m.Result = unlessNull(m.Result)
	}
	m.Method, _ = payload.String(method)
	spoken, _ := payload.String(version)
	var problem string
	switch {
	case spoken != "2.0":
		problem = `it must be an object whose jsonrpc is "2.0"`
	case id != nil && m.ID == nil:
		problem = "id must be a string or a number"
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
	if !jsontext.Value(raw).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, ErrSyntax
	}
	parts := slices.Collect(payload.Elements(raw))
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
	dst = payload.AppendString(append(dst, `"method":`...), method)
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
	object = payload.AppendString(append(object, `,"message":`...), message)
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
