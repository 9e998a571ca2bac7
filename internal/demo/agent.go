package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

// agent is a scripted MCP client. It has a token and an address, and no other way into the gateway.
type agent struct{ endpoint, token string }

// answer is what an agent learns from a call.
type answer struct {
	text    string
	code    string // Postern's, if it did not let the call through
	command string
	failed  bool
}

func (a agent) tools(ctx context.Context) ([]string, error) {
	reply, err := a.request(ctx, "tools/list", `{}`)
	var names []string
	for tool := range payload.Elements(payload.Get(reply.Result, "tools")) {
		names = append(names, text(tool, "name"))
	}
	return names, err
}

func (a agent) call(ctx context.Context, tool, arguments string) (answer, error) {
	reply, err := a.request(ctx, "tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
	if err != nil || reply.Error != nil {
		return answer{text: text(reply.Error, "message"), code: "unknown_checkpoint", failed: true}, err
	}
	status := payload.Get(reply.Result, "_meta", "postern/status")
	got := answer{code: text(status, "code"), command: text(status, "command"), failed: string(payload.Get(reply.Result, "isError")) == "true"}
	for block := range payload.Elements(payload.Get(reply.Result, "content")) {
		got.text = strings.TrimSpace(got.text + " " + text(block, "text"))
	}
	return got, nil
}

func (a agent) request(ctx context.Context, method, params string) (mcpwire.Message, error) {
	body := mcpwire.AppendRequest(nil, []byte("1"), method, []byte(params))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.endpoint, bytes.NewReader(body))
	if err != nil {
		return mcpwire.Message{}, err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("MCP-Protocol-Version", mcpwire.Legacy)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return mcpwire.Message{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return mcpwire.Message{}, err
	}
	if response.StatusCode != http.StatusOK {
		return mcpwire.Message{}, fmt.Errorf("the gateway answered %s with %s: %s", method, response.Status, body)
	}
	return mcpwire.Parse(body)
}

func text(object []byte, name string) string {
	value, _ := payload.String(payload.Get(object, name))
	return value
}
