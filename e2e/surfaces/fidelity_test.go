package surfaces

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestNumbersKeepTheirDigits(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", `{"id":{"type":"integer","maximum":9007199254740993}}`))
	const input = `{"z":1.10,"id":9007199254740993,"a":1e400}`
	want := kit.Structured(input)

	equal(t, a.Call("shop_get", input).WantCode("").Raw("result"), want)
	equal(t, modernCall(a, "shop_get", input).WantCode("").Raw("result"), `{"resultType":"complete",`+want[1:])
	equal(t, a.Invoke("shop/get@1", input).Want(200, "").Raw("result"), want)
	pipe := startPipe(t, g, a.Token)
	equal(t, kit.Raw(pipe.ask(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"shop_get","arguments":`+input+`}}`), "result"), want)
	for _, call := range target.WantCalls(4) {
		equal(t, call.Arguments, input)
	}
	kit.Contains(t, a.MCP("tools/list", `{}`).Body, `"maximum":9007199254740993`)

	a.Call("shop_get", `{"id":9007199254740994}`).WantCode("invalid_input")
	a.Call("shop_get", strings.Replace(input, "993", "992", 1)).WantCode("")
	digests := map[any]int{}
	for _, record := range g.Audit() {
		if record["kind"] == "decision" && record["action"] == "invoke" && record["outcome"] == "allowed" {
			digests[record["digest"]]++
		}
	}
	equal(t, len(digests), 2)
}

func TestEveryFieldIsListedAndPinned(t *testing.T) {
	const fields = `"description":"Runs a; b | c and ` + "`d`" + ` <b>&</b>.","inputSchema":{"type":"object"},` +
		`"annotations":{"readOnlyHint":true,"x":1},"outputSchema":{"type":"object","title":"A"},"_meta":{"k":"B"},"novel":["C"]}`
	const result = `{"novel":1,"content":[{"type":"text","text":"\u00e9","x":[]}],"_meta":{"z":1,"a":2}}`
	g, a, target := shop(t, "", kit.Tool{JSON: `{"name":"get",` + fields, Handle: func(*kit.Call) string { return result }})

	const listed = `{"name":"shop_get",` + fields
	equal(t, a.MCP("tools/list", `{}`).Raw("result", "tools", "0"), listed)
	equal(t, modern(a, "tools/list", "").Raw("result", "tools", "0"), listed)
	equal(t, a.Do("GET", "/v1/checkpoints", "").Raw("checkpoints", "0", "tool"), listed)
	equal(t, a.Call("shop_get", `{}`).Raw("result"), result)

	for i, change := range [][2]string{{`"x":1`, `"x":2`}, {`"A"`, `"a"`}, {`"B"`, `"b"`}, {`"C"`, `"c"`}} {
		target.Publish(kit.Tool{JSON: strings.Replace(`{"name":"get",`+fields, change[0], change[1], 1)})
		kit.Contains(t, g.Pin(), "shop/get@"+string(rune('2'+i)))
	}
}

func TestAwkwardNamesAreValidDistinctAndStable(t *testing.T) {
	long := strings.Repeat("n", 63)
	var tools []kit.Tool
	for _, name := range []string{"a.b", "a/b", long + "1", long + "2", "é"} {
		tools = append(tools, kit.Read(name, "").With(func(c *kit.Call) string { return kit.Text(c.Tool) }))
	}
	g, a, target := shop(t, "", tools...)
	reached := func() map[string]string {
		by := map[string]string{}
		for _, name := range a.Tools() {
			if !regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`).MatchString(name) {
				t.Fatalf("%q is not a name that clients take", name)
			}
			if !strings.HasPrefix(name, "postern_") {
				by[modernCall(a, name, `{}`).WantCode("").Text()] = name
			}
		}
		return by
	}
	before := reached()
	equal(t, len(before), len(tools))

	target.Publish(slices.Insert(tools, 0, kit.Read("a_b", "").With(func(*kit.Call) string { return kit.Text("a_b") }))...)
	g.Pin()
	g.Apply()
	g.Restart()
	after := reached()
	equal(t, len(after), len(before)+1)
	for tool, name := range before {
		equal(t, after[tool], name)
	}
}

func TestResultsTakeTheShapeOfTheClientsEra(t *testing.T) {
	_, a, _ := shop(t, "",
		kit.Tool{
			JSON:   `{"name":"list","inputSchema":{"type":"object"},"outputSchema":{"type":"array"},"annotations":{"readOnlyHint":true}}`,
			Handle: func(*kit.Call) string { return kit.Structured(`[1,2]`) },
		},
		kit.Read("refuse", "").With(func(*kit.Call) string { return kit.Fault(-32001, "No stock.") }))

	equal(t, modernCall(a, "shop_list", `{}`).Raw("result", "structuredContent"), `[1,2]`)
	equal(t, a.Call("shop_list", `{}`).Raw("result", "structuredContent"), `{"result":[1,2]}`)
	list := modern(a, "tools/list", "")
	kit.Contains(t, list.Body, `"outputSchema"`, `"ttlMs":0`, `"cacheScope":"private"`, `"resultType":"complete"`)
	kit.Lacks(t, a.MCP("tools/list", `{}`).Body, "outputSchema", "resultType")

	equal(t, a.Call("shop_refuse", `{}`).Raw("error"), `{"code":-32001,"message":"No stock."}`)
	failed := a.Invoke("shop/refuse@1", `{}`)
	equal(t, failed.Status, 200)
	equal(t, failed.Get("status")+failed.Get("fault")+failed.Get("result", "message"), "failedtrueNo stock.")
}
