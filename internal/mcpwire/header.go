package mcpwire

import (
	"encoding/base64"
	"strings"
)

// HTTP headers, in the form that net/http keeps as map keys.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
	HeaderLastEventID = "Last-Event-Id"
)

const encodedStart, encodedEnd = "=?base64?", "?="

// EncodeHeader makes any text fit for Mcp-Name or an Mcp-Param header.
func EncodeHeader(value string) string {
	_, looksEncoded := encoded(value)
	if !looksEncoded && strings.Trim(value, " ") == value && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return value
	}
	return encodedStart + base64.StdEncoding.EncodeToString([]byte(value)) + encodedEnd
}

// DecodeHeader reverses EncodeHeader. It fails on bad Base64 and on bytes that should have been encoded.
func DecodeHeader(header string) (string, bool) {
	if inner, ok := encoded(header); ok {
		value, err := base64.StdEncoding.DecodeString(inner)
		return string(value), err == nil
	}
	return header, !strings.ContainsFunc(header, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' })
}

func encoded(header string) (string, bool) {
	rest, ok := strings.CutPrefix(header, encodedStart)
	if !ok {
		return "", false
	}
	if rest == "=" {
		return rest, true // the two markers overlap
	}
	return strings.CutSuffix(rest, encodedEnd)
}

// MediaType is a Content-Type without its parameters, in lower case.
func MediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}
