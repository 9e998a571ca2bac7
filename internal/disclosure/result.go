package disclosure

import "github.com/postern/postern/internal/payload"

// Kind is the form in which a target answered.
type Kind int

const (
	ToolResult  Kind = iota // an MCP tool result
	Value                   // any JSON value
	FailedValue             // any JSON value that reports a failure
	Fault                   // a JSON-RPC error object
)

// copies returns each copy of a result's data as JSON.
func copies(result []byte, kind Kind) (data [][]byte) {
	if kind != ToolResult {
		return [][]byte{result}
	}
	if content := payload.Get(result, "structuredContent"); content != nil {
		data = append(data, content)
	}
	for block := range payload.Elements(payload.Get(result, "content")) {
		for _, quoted := range [][]byte{payload.Get(block, "text"), payload.Get(block, "resource", "text")} {
			if text := unquote(quoted); structured(text) {
				data = append(data, text)
			}
		}
	}
	return data
}
