package surfaces

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

func TestOfficialClient(t *testing.T) {
	step, began, ended := make(chan struct{}), make(chan struct{}, 1), make(chan struct{}, 1)
	const deny = `layers: [{name: desk, rules: [{id: cap, checkpoints: [shop/get], when: "input.id > 1000", deny: Ask the desk.}]}]`
	g, a, target := shop(t, deny,
		kit.Read("get", `{"id":{"type":"integer"},"region":{"type":"string","x-mcp-header":"Region"}}`),
		kit.Read("slow", "").With(func(c *kit.Call) string {
			for i := range 4 {
				c.Progress(i)
				select {
				case <-step:
				case <-c.Context.Done():
				}
			}
			return kit.Text("done")
		}),
		kit.Read("hang", "").With(func(c *kit.Call) string {
			began <- struct{}{}
			<-c.Context.Done()
			ended <- struct{}{}
			return kit.Hangup
		}))

	eachClient(t, g, a, func(t *testing.T, connect func(*mcp.ClientOptions) *mcp.ClientSession) {
		progress := make(chan float64, 4)
		session := connect(&mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			if r.Params.ProgressToken == "mine" {
				progress <- r.Params.Progress
			}
		}})
		list, err := session.ListTools(t.Context(), nil)
		ok(t, err)
		equal(t, list.Tools[0].Name, "shop_get")
		kit.Contains(t, text(call(t, session, "shop_get", map[string]any{"id": 7, "region": " é"})), `"id":7`)

		before := len(target.Calls())
		denied := call(t, session, "shop_get", map[string]any{"id": 1001})
		equal(t, denied.IsError && denied.StructuredContent == nil, true)
		kit.Contains(t, text(denied), "denied", "Ask the desk.", "did not run")
		_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shop_nothing"})
		kit.Contains(t, fmt.Sprint(err), "Unknown tool")
		target.WantCalls(before)

		// The target goes on only when the client has seen its last notice, so nothing can be buffered.
		// Other calls pass meanwhile.
		var slow sync.WaitGroup
		slow.Go(func() {
			params := &mcp.CallToolParams{Name: "shop_slow"}
			params.SetProgressToken("mine")
			if result, err := session.CallTool(t.Context(), params); err != nil || text(result) != "done" {
				t.Errorf("the slow call gave %v, %v", result, err)
			}
		})
		for i := range 4 {
			equal(t, next(t, progress), float64(i))
			equal(t, call(t, session, "shop_get", map[string]any{"id": i}).IsError, false)
			step <- struct{}{}
		}
		slow.Wait()

		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "shop_hang"}) }()
		next(t, began)
		cancel()
		next(t, ended)
		equal(t, call(t, session, "shop_get", map[string]any{"id": 1}).IsError, false)
	})
	equal(t, decisions(g, "outcome", "denied", "rule", "desk/cap", "declared", "kit"), 4)
}

func TestOfficialClientHearsOfListChanges(t *testing.T) {
	tools := []kit.Tool{kit.Read("get", "")}
	g, a, target := shop(t, "", tools...)
	eachClient(t, g, a, func(t *testing.T, connect func(*mcp.ClientOptions) *mcp.ClientSession) {
		changed := make(chan struct{}, 64)
		session := connect(&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
		// The client does not tell when its stream is open, so change the list until it hears.
		kit.Eventually(t, "the client hears of a change", func() bool {
			if len(changed) > 0 {
				return true
			}
			tools = append(tools, kit.Read(fmt.Sprint("new", len(tools)), ""))
			target.Publish(tools...)
			g.Pin()
			g.Apply()
			call(t, session, "shop_get", nil)
			return false
		})
		list, err := session.ListTools(t.Context(), nil)
		ok(t, err)
		equal(t, len(list.Tools), len(a.Tools()))
	})
}

func TestTypeScriptClient(t *testing.T) {
	node := kit.Node(t)
	g, a, target := shop(t, "", kit.Tool{
		JSON: `{"name":"get","inputSchema":{"type":"object","properties":{"id":{"type":"integer"}}},` +
			`"outputSchema":{"type":"object","required":["id"]},"annotations":{"readOnlyHint":true}}`,
	})
	const script = `
		const [, url, token, command] = process.argv;
		for (const [way, transport] of Object.entries({
			direct: new StreamableHTTPClientTransport(new URL(url), {requestInit: {headers: {Authorization: "Bearer " + token}}}),
			connect: new StdioClientTransport({command, args: ["connect", "--url", url], env: {POSTERN_TOKEN: token}}),
		})) {
			const client = new Client({name: "ts", version: "1"}, options);
			await client.connect(transport);
			await client.listTools();
			const code = async input => (await client.callTool({name: "shop_get", arguments: input}))._meta?.["postern/status"]?.code ?? "ran";
			console.log(way, await code({id: "x"}), await code({pad: "x".repeat(6 << 20)}), await code({id: 1}));
			await client.close();
		}`
	for _, imports := range []string{`
		import {Client} from "@modelcontextprotocol/sdk/client/index.js";
		import {StdioClientTransport} from "@modelcontextprotocol/sdk/client/stdio.js";
		import {StreamableHTTPClientTransport} from "@modelcontextprotocol/sdk/client/streamableHttp.js";
		const options = {};`, `
		import {Client, StreamableHTTPClientTransport} from "@modelcontextprotocol/client";
		import {StdioClientTransport} from "@modelcontextprotocol/client/stdio";
		const options = {versionNegotiation: {mode: {pin: "2026-07-28"}}};`,
	} {
		node.Run(imports+script, g.URL+"/mcp", a.Token, kit.Binary(t)).OK("direct invalid_input too_large ran", "connect invalid_input too_large ran")
	}
	target.WantCalls(4)
}
