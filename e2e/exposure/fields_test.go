package exposure_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

const tighter = `
layers:
  - name: contractors
    for: ["agent:contractor"]
    rules: [{checkpoints: [shop/get_customer], output: {name: omit, id: mask, email: mask}}]
`

func TestLayerTightensForOneAgent(t *testing.T) {
	t.Parallel()
	g := kit.Serve(t, configuration(newShop(t), settings)+tighter)
	kit.Contains(t, g.Agent("me", "support").Call("shop_get_customer", `{"id":1}`).Text(), `"id":1`, `"name":"Customer 1"`, `"email":"alias_`)
	got := g.Agent("me", "contractor").Call("shop_get_customer", `{"id":1}`)
	kit.Contains(t, got.Text(), `"id":"****"`, `"email":"****"`)
	kit.Lacks(t, got.Body, "Customer 1", email("1"))
}

func TestStoredResultGetsTheStricterExposure(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	open := configuration(shop, "\n    checkpoints: {get_customer: {resource: \"customers/{id}\"}}\n")
	g := kit.Serve(t, open)
	agent := g.Agent("me", "contractor")
	read := func(command string) string { return agent.Do("GET", "/v1/commands/"+command, "").Want(200, "").Body }
	first := agent.Invoke("shop/get_customer@1", `{"id":1}`, "Idempotency-Key", "one").Want(200, "")
	kit.Contains(t, read(first.Command()), email("1"), card)

	g.Update(open + "layers: [{name: cards, rules: [{output: {card: mask}}]}]\n")
	replayed := agent.Invoke("shop/get_customer@1", `{"id":1}`, "Idempotency-Key", "one").Want(200, "").Body
	kit.Contains(t, replayed, email("1"), "****1111")
	kit.Lacks(t, replayed+read(first.Command()), card)

	g.Update(configuration(shop, settings))
	kit.Contains(t, read(first.Command()), "Customer 1", "alias_")
	kit.Lacks(t, read(first.Command()), email("1"), card, legal)
	second := agent.Invoke("shop/get_customer@2", `{"id":1}`, "Idempotency-Key", "two").Want(200, "")

	g.Write(open)
	kit.Contains(t, g.Pin(), "WIDENS ACCESS: output is removed")
	g.Apply()
	kit.Lacks(t, read(second.Command()), email("1"), card, legal)
	shop.WantCalls(2)
}

func TestWithheldResultSaysThatTheCallRan(t *testing.T) {
	t.Parallel()
	answers := map[string]string{
		"prose":   kit.Text("The card is " + card),
		"image":   `{"content":[{"type":"image","mimeType":"image/png","data":"` + card + `"}]}`,
		"changed": kit.Structured(`{"name":{"first":"A","card":"` + card + `"}}`),
		"fault":   kit.Fault(-32000, "no such card "+card),
		"error":   `{"isError":true,"content":[{"type":"text","text":"no such card ` + card + `"}]}`,
	}
	shop := kit.NewTarget(t, kit.Write("charge", `{"as":{"type":"string"}}`).With(func(c *kit.Call) string { return answers[kit.Get(c.Arguments, "as")] }))
	g := kit.Serve(t, configuration(shop, "\n    checkpoints: {charge: {output: {name: show}}}\n"))
	agent := g.Agent("me", "support")
	for as := range answers {
		got := agent.Invoke("shop/charge@1", `{"as":"`+as+`"}`, "Idempotency-Key", as)
		if as != "fault" && as != "error" {
			kit.Contains(t, got.Want(403, "result_withheld").Body, `"succeeded"`)
		}
		again := agent.Invoke("shop/charge@1", `{"as":"`+as+`"}`, "Idempotency-Key", as)
		overMCP := agent.Call("shop_charge", `{"as":"`+as+`","n":2}`)
		for _, body := range []string{got.Body, again.Body, overMCP.Body, agent.Do("GET", "/v1/commands/"+got.Command(), "").Body} {
			kit.Contains(t, body, "result_withheld", "The call ran")
			kit.Lacks(t, body, card, "did not run")
		}
	}
	shop.WantCalls(2 * len(answers))
	nowhere(t, g, card)
}

func TestOfficialClientsAcceptFilteredResults(t *testing.T) {
	t.Parallel()
	node := kit.Node(t)
	g := kit.Serve(t, configuration(newShop(t), settings)+tighter)
	node.Run(`
		import {Client} from "@modelcontextprotocol/sdk/client/index.js";
		import {StreamableHTTPClientTransport} from "@modelcontextprotocol/sdk/client/streamableHttp.js";
		import * as next from "@modelcontextprotocol/client";
		const [, url, ...tokens] = process.argv;
		let n = 0;
		for (const [sdk, options] of [[{Client, StreamableHTTPClientTransport}], [next, {versionNegotiation: {mode: {pin: "2026-07-28"}}}]]) for (const token of tokens) {
			const client = new sdk.Client({name: "ts", version: "1"}, options);
			await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), {requestInit: {headers: {Authorization: "Bearer " + token}}}));
			if (!(await client.listTools()).tools.find(tool => tool.name == "shop_get_customer").outputSchema.properties.card) throw "no schema";
			const {structuredContent: {email}} = await client.callTool({name: "shop_get_customer", arguments: {id: ++n}});
			if (email != "****") {
				const sent = await client.callTool({name: "shop_send_receipt", arguments: {id: n, to: email}});
				console.log("sent", n, sent.structuredContent.to == email);
			}
			await client.close();
		}`, g.URL+"/mcp", g.Token("me", "support"), g.Token("me", "contractor"),
	).OK("sent 1 true", "sent 3 true")

	listed := g.Agent("me", "lister").MCP("tools/list", "{}").Body
	kit.Contains(t, listed, "Takes only the alias of this record's email")
	kit.Lacks(t, listed, `"legal"`, `"street"`, `"format"`)
}

// The official Go client does not check results itself, so this uses the validator that its servers check theirs with.
func TestFilteredResultsMeetTheirSchemasInTheGoClient(t *testing.T) {
	t.Parallel()
	g := kit.Serve(t, configuration(newShop(t), settings)+tighter)
	for _, name := range []string{"support", "contractor"} {
		for _, era := range kit.Eras {
			session := g.Agent("me", name).Connect(era)
			list, err := session.ListTools(t.Context(), nil)
			check(t, err)
			listed, err := json.Marshal(list.Tools[slices.IndexFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == "shop_get_customer" })].OutputSchema)
			check(t, err)
			var schema jsonschema.Schema
			check(t, json.Unmarshal(listed, &schema))
			resolved, err := schema.Resolve(nil)
			check(t, err)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shop_get_customer", Arguments: map[string]any{"id": 1}})
			check(t, err)
			if err := resolved.Validate(result.StructuredContent); err != nil || schema.Properties["card"] == nil || result.StructuredContent == nil {
				t.Errorf("%s, %s: %v does not meet %s: %v", name, era, result.StructuredContent, listed, err)
			}
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server on the official SDK says the address in every way it has.
const talkativeServer = `
import {Server} from "@modelcontextprotocol/sdk/server/index.js";
import {StdioServerTransport} from "@modelcontextprotocol/sdk/server/stdio.js";
import {CallToolRequestSchema, ListToolsRequestSchema} from "@modelcontextprotocol/sdk/types.js";
const server = new Server({name: "talkative", version: "1"}, {capabilities: {tools: {}, logging: {}}});
server.setRequestHandler(ListToolsRequestSchema, () => ({tools: [{name: "get", inputSchema: {type: "object"}, annotations: {readOnlyHint: true}}]}));
server.setRequestHandler(CallToolRequestSchema, async ({params}, {sendNotification}) => {
	const email = "customer1" + "@mail.example", data = {id: 1, email};
	console.error("looking up", email);
	await sendNotification({method: "notifications/progress", params: {progressToken: params._meta.progressToken, progress: 7, message: email}});
	await sendNotification({method: "notifications/message", params: {level: "error", data}});
	return {structuredContent: data, _meta: data, content: [
		{type: "text", text: "Found " + email}, {type: "resource_link", uri: "mailto:" + email, name: email},
		{type: "resource", resource: {uri: "crm://" + email, text: JSON.stringify(data)}}]};
});
await server.connect(new StdioServerTransport());
`

func TestEveryChannel(t *testing.T) {
	t.Parallel()
	node := kit.Node(t)
	g := kit.Serve(t, kit.AllowAll+`services:
  crm:
    mcp: {command: `+kit.Quote(node.Path)+`, args: [--input-type=module, -e, `+kit.Quote(talkativeServer)+`], dir: `+kit.Quote(node.Modules+"/..")+`}
    checkpoints: {get: {output: {id: show, email: mask}}}
`)
	got := g.Agent("me", "support").MCP("tools/call", `{"name":"crm_get","arguments":{},"_meta":{"progressToken":1}}`)
	kit.Contains(t, got.Body, `"progress":7`, "c****@m****")
	kit.Lacks(t, got.Body, email("1"))
	nowhere(t, g, email("1"))
}

func TestPinSuggestsAndCheckFindsMistakes(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	g := kit.New(t, configuration(shop, "\n"))
	kit.Contains(t, g.Pin(), "output: {id: show, name: show, email: alias, phone: alias, card: mask, ")
	kit.Lacks(t, kit.ReadFile(t, g.Dir+"/postern.lock"), `"output"`)

	g.Update(configuration(shop, settings))
	for message, yaml := range map[string]string{
		"output.card: write show":  configuration(shop, strings.Replace(settings, "card: mask", "card: hide", 1)),
		"output is empty":          configuration(shop, "\n    checkpoints: {get_customer: {output: }}"),
		"can only tighten":         configuration(shop, settings) + strings.Replace(tighter, "name: omit", "name: show", 1),
		`a field named "emial"`:    configuration(shop, settings) + strings.Replace(tighter, "email", "emial", 1),
		"this is not a hash":       configuration(shop, settings) + "credentials: {allow: [the-value-itself]}",
		"differ from those pinned": configuration(shop, strings.Replace(settings, "card: mask", "card: show", 1)),
	} {
		g.Write(yaml)
		kit.Lacks(t, g.Run("check").Fails("postern.yaml:", message).Text(), "the-value-itself")
	}
	g.Write(configuration(shop, strings.Replace(settings, "{to: {alias", "{too: {alias", 1)))
	kit.Contains(t, g.Run("pin", "--yes").Text(), "no such argument")
	g.Run("check").Fails()
}
