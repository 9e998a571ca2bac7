package mcp

import (
	"bytes"
	"slices"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	metaStatus  = "postern/status"
	metaWarning = "postern/warning"
)

// tool fits a definition to the client. An older one refuses the whole list
// over an outputSchema that is not of an object.
func (c client) tool(definition []byte) []byte {
	if c.era == legacy {
		if schema := payload.Get(definition, "outputSchema"); schema != nil && string(payload.Get(schema, "type")) != `"object"` {
			return payload.Delete(definition, "outputSchema")
		}
	}
	return definition
}

// toolResult gives a reply's result the shape of a tool result in the client's
// era. One that has that shape already is returned as it is.
func (c client) toolResult(reply *gate.Reply) []byte {
	result := bytes.TrimSpace(reply.Result)
	switch {
	case len(result) == 0:
		return textResult(describe(reply), reply.Status != command.Succeeded)
	case reply.Plain || !isObject(result):
		value := result
		text, ok := payload.String(value)
		if !ok {
			text = string(value)
		}
		// A failure does not fit the outputSchema, which clients hold structuredContent to.
		if result = textResult(text, reply.Status == command.Failed); reply.Status != command.Failed {
			result = slices.Concat(result[:len(result)-1], []byte(`,"structuredContent":`), value, []byte("}"))
		}
	}
	if reply.Untrusted {
		result = asData(result)
	}
	if c.era == legacy {
		if value := payload.From(result, "structuredContent"); value != nil && !isObject(value) {
			value = payload.Get(result, "structuredContent")
			return payload.Set(result, "structuredContent", slices.Concat([]byte(`{"result":`), value, []byte("}")))
		}
	}
	return result
}

func textBlock(text string) []byte {
	return append(payload.AppendString([]byte(`{"type":"text","text":`), text), '}')
}

func textResult(text string, isError bool) []byte {
	end := "]}"
	if isError {
		end = `],"isError":true}`
	}
	return slices.Concat([]byte(`{"content":[`), textBlock(text), []byte(end))
}

// refusalResult has no structuredContent, which clients would check against
// the tool's outputSchema. The model may see only the text, so it says everything.
func refusalResult(refusal *gate.Refusal) []byte {
	status := surface.Member(surface.Facts([]byte{'{'}, refusal), "status", string(refusal.Status))
	return withMeta(textResult(refusal.Error(), true), metaStatus, append(status, '}'))
}

func commandFacts(reply *gate.Reply) []byte {
	status := surface.Member([]byte{'{'}, "code", string(reply.Code))
	status = surface.Member(status, "command", reply.Command)
	status = surface.Member(status, "status", string(reply.Status))
	status = surface.Member(status, "checkpoint", reply.Checkpoint)
	return append(surface.Member(status, "trace", reply.Trace), '}')
}

// describe says for a model what became of a command.
func describe(reply *gate.Reply) string {
	text := "Status: " + string(reply.Status) + "."
	if reply.Command != "" {
		text += " Command: " + reply.Command + "."
	}
	if reply.Checkpoint != "" {
		text += " Checkpoint: " + reply.Checkpoint + "."
	}
	if reply.Code != "" {
		text += " " + string(reply.Code) + ":"
	}
	if reply.Message != "" {
		text += " " + reply.Message
	}
	return text
}

func withMeta(result []byte, name string, value []byte) []byte {
	return payload.Set(result, "_meta", payload.Set(payload.Get(result, "_meta"), name, value))
}

func withWarning(result []byte, warning string) []byte {
	if warning == "" {
		return result
	}
	return withMeta(result, metaWarning, payload.AppendString(nil, warning))
}
