package mcpwire

import (
	"bytes"
	"fmt"
	"math"
	"net/textproto"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/payload"
)

// Param is an argument that a modern request repeats in a header, because its schema says x-mcp-header.
type Param struct {
	Header string // the whole name, such as Mcp-Param-Region
	Path   []string
}

// Params finds the arguments of a tool object that are repeated in headers.
func Params(tool []byte) ([]Param, error) {
	if !bytes.Contains(tool, []byte("x-mcp-header")) {
		return nil, nil
	}
	return appendParams(nil, payload.Get(tool, "inputSchema"), nil)
}

func appendParams(found []Param, schema []byte, path []string) ([]Param, error) {
	for name, property := range payload.Members(payload.Get(schema, "properties")) {
		path := append(slices.Clip(path), string(name))
		if raw := payload.Get(property, "x-mcp-header"); raw != nil {
			suffix, _ := payload.String(raw)
			header := textproto.CanonicalMIMEHeaderKey(HeaderParamPrefix + suffix)
			if !httpguts.ValidHeaderFieldName(suffix) || slices.ContainsFunc(found, func(p Param) bool { return p.Header == header }) {
				return nil, fmt.Errorf("the x-mcp-header of %q is not a valid header name of its own", name)
			}
			found = append(found, Param{Header: header, Path: path})
		}
		var err error
		if found, err = appendParams(found, property, path); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Value is the text of the argument, before EncodeHeader. It is false if the header must be left out.
func (p Param) Value(arguments []byte) (string, bool) {
	raw := payload.Get(arguments, p.Path...)
	if len(raw) == 0 {
		return "", false
	}
	switch raw[0] {
	case '"':
		return payload.String(raw)
	case 'n', '{', '[':
		return "", false
	case 't', 'f':
		return string(raw), true
	}
	if f, err := strconv.ParseFloat(string(raw), 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return strconv.FormatInt(int64(f), 10), true // 42.0 and 4.2e1 are the integer 42
	}
	return string(raw), true
}

// Matches reports whether values, all that a request has for p.Header, agree with its arguments.
func (p Param) Matches(values []string, arguments []byte) bool {
	want, present := p.Value(arguments)
	if !present || len(values) != 1 {
		return !present && len(values) == 0
	}
	got, ok := DecodeHeader(values[0])
	return ok && (got == want || got == string(payload.Get(arguments, p.Path...)) && got[0] != '"')
}
