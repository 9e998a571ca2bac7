package tasks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

const id = `{"id":{"type":"integer"}}`

// unknownTool is the JSON-RPC error for a tool that is hidden or absent.
const unknownTool = "-32602"

// refused is the one for any other request that Postern refuses.
const refused = "-31000"

func call(a *kit.Agent, task, tool, arguments string) kit.Reply {
	return a.Do("POST", "/mcp/"+task, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments))
}

func list(a *kit.Agent, task string) kit.Reply {
	return a.Do("POST", "/mcp/"+task, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
}

const support = `
tasks:
  support:
    tools:
      find: {checkpoint: shop/get@1, description: Finds a customer.}
      note: shop/put@1
  other: {checkpoints: [shop/wipe]}
`

func serveShop(t *testing.T) (*kit.Gateway, *kit.Target, string) {
	shop := kit.NewTarget(t, kit.Read("get", id), kit.Write("put", id), kit.Write("wipe", ""))
	services := "services: {shop: {mcp: " + shop.HTTP() + "}}"
	return kit.Serve(t, kit.AllowAll+services+support), shop, services
}

func TestATaskHasItsOwnNamesAndNoAuthority(t *testing.T) {
	t.Parallel()
	g, shop, services := serveShop(t)
	a := g.Agent("me", "coder")
	var session *mcp.ClientSession
	for _, era := range kit.Eras {
		session = a.ConnectWith(era, "/mcp/support", nil)
		listed, err := session.ListTools(t.Context(), nil)
		if err != nil || listed.Tools[0].Name != "find" || listed.Tools[0].Description != "Finds a customer." || listed.Tools[1].Description != "Runs put." {
			t.Fatal(listed, err)
		}
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "find", Arguments: map[string]int{"id": 1}}); err != nil || result.IsError {
			t.Fatal(result, err)
		}
	}
	kit.Lacks(t, list(a, "support").Body, "shop_", "postern_search")
	kit.Contains(t, fmt.Sprint(g.Audit()), "[agent:coder task:support mcp]")
	call(a, "support", "shop_get", `{}`).WantCode(unknownTool)
	call(a, "support", "shop_wipe", `{}`).WantCode(unknownTool)
	call(a, "support", "postern_search", `{}`).WantCode(unknownTool)
	a.Call("find", `{}`).WantCode(unknownTool)
	kit.Contains(t, list(a, "absent").Want(404, refused).Body, "No such task")
	list(g.With(""), "absent").Want(401, refused)

	// The session's list is now an old snapshot.
	g.Update(strings.Replace(kit.AllowAll, `"account:me"], checkpoints: ["*"]`, `"account:me"], checkpoints: [shop/put]`, 1) + services + support)
	if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "find"}); err == nil {
		t.Fatal("a call without entitlement was answered:", result)
	}
	kit.Lacks(t, list(a, "support").Body, `"find"`)
	kit.Contains(t, fmt.Sprint(g.Audit()), "reason:not_entitled")
	shop.WantCalls(2)
}

func TestADelegationIsLimitedToItsTaskEverywhere(t *testing.T) {
	t.Parallel()
	g, shop, services := serveShop(t)
	g.Run("token", "create", "--account", "me", "--agent", "x", "--task", "suport").Fails(`no task "suport"`)
	a := g.Agent("me", "desk", "--task", "support")
	kit.Contains(t, g.Must("token", "list"), "task support")
	if tools := a.Tools(); !slices.Contains(tools, "find") || slices.Contains(tools, "shop_wipe") {
		t.Fatal(tools)
	}
	kit.Lacks(t, a.Do("GET", "/v1/checkpoints", "").Want(200, "").Body, "wipe")
	a.Call("shop_wipe", `{}`).WantCode(unknownTool)
	a.Invoke("shop/wipe@1", `{}`).Want(404, "unknown_checkpoint")
	call(a, "other", "shop_wipe", `{}`).WantCode(unknownTool)
	if list(a, "other").Body != list(a, "absent").Body {
		t.Error("another task can be told from none")
	}
	shop.WantCalls(0)
	a.Invoke("shop/get@1", `{}`).Want(200, "")
	a.Call("find", `{}`).WantCode("")
	g.Run("explain", "--account", "me", "--agent", "desk", "--task", "support", "find").OK("shop/get@1")

	g.Update(kit.AllowAll + services)
	a.Invoke("shop/get@1", `{}`).Want(404, "unknown_checkpoint")
	shop.WantCalls(2)
}

func TestConnectUsesATask(t *testing.T) {
	t.Parallel()
	g, _, _ := serveShop(t)
	cmd := g.Command("connect", "--url", g.URL, "--task", "support")
	cmd.Env = append(cmd.Env, "POSTERN_TOKEN="+g.Token("me", "coder"))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "find"}); err != nil || result.IsError {
		t.Fatal(result, err)
	}
}

func TestMistakesInTasksAreNamed(t *testing.T) {
	t.Parallel()
	g, _, services := serveShop(t)
	for task, want := range map[string]string{
		`{tools: {find: shop/get}}`:                                 "exact version",
		`{tools: {find: shop/get@2}}`:                               "not a pinned tool",
		`{tools: {postern_status: shop/get@1}}`:                     "cannot be a tool's name",
		`{search: true}`:                                            "has no tools",
		`{tools: {shop_wipe: shop/get@1}, checkpoints: ["shop/*"]}`: "already the name of shop/wipe@1",
	} {
		g.Write(kit.AllowAll + services + "\ntasks: {other: " + task + "}")
		g.Run("check").Fails("postern.yaml:5:", want)
	}
}
