package protocol

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

// npm's reference server, set up by init, for a client of each era: directly, and through postern connect.
func TestServerEverything(t *testing.T) {
	t.Parallel()
	node, g, ctx := kit.Node(t), kit.New(t, ""), t.Context()
	printed := g.Run("init", "--yes", "--from", kit.WriteFile(t, filepath.Join(t.TempDir(), "mcp.json"),
		`{"mcpServers": {"all": {"command": `+kit.Quote(node.Path)+`, "args": [`+kit.Quote(node.Script("server-everything"))+`]}}}`)).OK().Stdout
	token := regexp.MustCompile(`Bearer ([\w-]+)`).FindStringSubmatch(printed)[1]
	kit.Contains(t, kit.ReadFile(t, g.Config), `"resource:*": {sends: false}`) // under "*", which has every mark
	g.Start()
	a := g.With(token)
	kit.Lacks(t, strings.Join(a.Tools(), " "), "sampling") // it lists that tool only to a client that can sample
	unmarked := regexp.MustCompile(`.*(untrusted|private|sends): .*\n`).ReplaceAllString(kit.ReadFile(t, g.Config), "")
	g.Update(strings.Replace(unmarked, "    checkpoints:\n", `    may_ask: [sampling]
    checkpoints:
      trigger-sampling-request: {effect: read}
      "gzip-*": {effect: read}
      "toggle-*": {effect: read}
`, 1))

	updates := make(chan string, 64)
	options := &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "none", Content: &mcp.TextContent{Text: "sampled for " + r.Params.SystemPrompt}}, nil
		},
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updates <- r.Params.URI },
	}
	connect := g.Command("connect", "--url", g.URL+"/mcp")
	connect.Env = append(connect.Env, "POSTERN_TOKEN="+token)
	bridged := ok(mcp.NewClient(&mcp.Implementation{Name: "test"}, options).
		Connect(ctx, &mcp.CommandTransport{Command: connect}, &mcp.ClientSessionOptions{ProtocolVersion: kit.OldEra}))(t)
	t.Cleanup(func() { _ = bridged.Close() })
	for i, s := range []*mcp.ClientSession{a.ConnectWith(kit.OldEra, "/mcp", options), a.ConnectWith(kit.NewEra, "/mcp", options), bridged} {
		for _, listed := range ok(s.ListResources(ctx, nil))(t).Resources {
			ok(s.ReadResource(ctx, &mcp.ReadResourceParams{URI: listed.URI}))(t)
		}
		kit.Contains(t, ok(s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "demo://resource/dynamic/text/3"}))(t).Contents[0].Text, "Resource 3")
		prompt := ok(s.GetPrompt(ctx, &mcp.GetPromptParams{Name: "all_args-prompt", Arguments: map[string]string{"city": "Oslo"}}))(t)
		kit.Contains(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "Oslo")
		done := ok(s.Complete(ctx, &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "all_completable-prompt"}, Argument: mcp.CompleteParamsArgument{Name: "department", Value: "Eng"},
		}))(t)
		kit.Contains(t, fmt.Sprint(done.Completion.Values), "Engineering")
		kit.Contains(t, call(t, s, "all_trigger-sampling-request", map[string]any{"prompt": "hello"}), "sampled for [Requested by the service all]")

		// This tool makes a resource, which can be read at once and needs no pin.
		name := fmt.Sprint("made", i)
		ok(s.CallTool(ctx, &mcp.CallToolParams{Name: "all_gzip-file-as-resource", Arguments: map[string]any{"name": name, "data": "data:text/plain,hello"}}))(t)
		if len(ok(s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "demo://resource/session/" + name}))(t).Contents[0].Blob) == 0 {
			t.Fatal("the new resource is empty")
		}
	}

	// The bridge subscribes again after a restart.
	ok(0, bridged.Subscribe(ctx, &mcp.SubscribeParams{URI: "demo://resource/dynamic/text/3"}))(t)
	g.Restart()
	next(t, updates)
	call(t, bridged, "all_toggle-subscriber-updates", nil)
	kit.Contains(t, next(t, updates), "text/3")
}
