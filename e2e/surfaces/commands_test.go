package surfaces

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

func TestOwnTools(t *testing.T) {
	g, a, target := shop(t, "", kit.Write("pay", `{"to":{"type":"string"}}`))
	var list struct {
		Tools []struct {
			Name, Description string
			InputSchema       map[string]any
		}
	}
	ok(t, json.Unmarshal([]byte(a.MCP("tools/list", `{}`).Raw("result")), &list, json.MatchCaseInsensitiveNames(true)))
	kit.Contains(t, strings.Join(a.Tools(), " "), "postern_status", "postern_resume")
	for _, tool := range list.Tools[1:] {
		equal(t, tool.Description != "" && len(tool.Description) <= 1024 && tool.InputSchema["type"] == "object", true)
		for keyword := range tool.InputSchema {
			kit.Contains(t, "type properties required", keyword)
		}
		for _, property := range tool.InputSchema["properties"].(map[string]any) {
			kit.Contains(t, "string integer number boolean", property.(map[string]any)["type"].(string))
		}
	}
	for _, arguments := range []string{`{}`, `[]`, `{"command":1}`, `{"command":"a","key":"b"}`, `{"key":"a","key":"b"}`, `{"id":"a"}`} {
		a.Call("postern_status", arguments).WantCode("invalid_input")
	}
	a.Call("postern_resume", `{"command":null}`).WantCode("invalid_input")
	a.Call("postern_status", `{"command":"none","key":null}`).WantCode("unknown_command")

	eachClient(t, g, a, func(t *testing.T, connect func(*mcp.ClientOptions) *mcp.ClientSession) {
		session, before, input := connect(nil), len(target.Calls()), map[string]any{"to": t.Name()}
		paid := text(call(t, session, "shop_pay", input))
		again := call(t, session, "shop_pay", input)
		held := again.Meta["postern/status"].(map[string]any)
		equal(t, again.IsError && held["code"] == "duplicate_suspected", true)
		kit.Contains(t, text(again), held["command"].(string), held["earlier"].(string), "postern_resume")
		kit.Contains(t, text(call(t, session, "postern_status", map[string]any{"command": held["earlier"]})), "succeeded", paid)
		kit.Contains(t, text(call(t, session, "postern_status", map[string]any{"command": held["command"]})), "pending")
		target.WantCalls(before + 1)
		for range 2 {
			equal(t, text(call(t, session, "postern_resume", map[string]any{"command": held["command"]})), paid)
		}
		target.WantCalls(before + 2)
	})

	const keyed = `{"name":"shop_pay","arguments":{},"_meta":{"postern/request-key":"k"}}`
	first := a.MCP("tools/call", keyed).WantCode("")
	equal(t, a.MCP("tools/call", keyed).Raw("result"), first.Raw("result"))
	equal(t, a.Call("postern_status", `{"key":"k"}`).Command(), first.Command())
	target.WantCalls(9)
}

func TestHTTPCommands(t *testing.T) {
	g, a, target := shop(t, "", kit.Write("pay", ""), kit.Destructive("wipe", ""))
	first := a.Invoke("shop/pay@1", `{"n":1}`, "Idempotency-Key", `a "b"/c`).Want(200, "")
	replay := a.Invoke("shop/pay@1", `{"n":1}`, "Idempotency-Key", `"a \"b\"/c"`).Want(200, "")
	equal(t, first.Get("status")+first.Header.Get("Idempotent-Replayed")+replay.Header.Get("Idempotent-Replayed"), "succeededtrue")
	equal(t, replay.Body, first.Body)
	equal(t, a.Do("GET", "/v1/commands/"+first.Command(), "").Body, first.Body)
	equal(t, a.Do("GET", "/v1/commands?key=a+%22b%22%2Fc", "").Body, first.Body)
	g.Agent("me", "other").Do("GET", "/v1/commands/"+first.Command(), "").Want(404, "unknown_command")
	a.Invoke("shop/pay@1", `{"n":2}`, "Idempotency-Key", `a "b"/c`).Want(422, "request_key_conflict")
	equal(t, a.Do("GET", "/v1/commands?key=late", "").Want(200, "never_accepted").Get("status"), "refused")
	a.Invoke("shop/pay@1", `{}`, "Idempotency-Key", "late").Want(422, "request_key_conflict")
	waiting := a.Invoke("shop/wipe@1", `{}`).Want(202, "approval_required")
	equal(t, waiting.Header.Get("Location"), "/v1/commands/"+waiting.Command())
	target.WantCalls(1)

	a.Do("POST", "/v1/invoke", "\xef\xbb\xbf{\r\n\"checkpoint\": \"shop/pay@1\"\r\n}\r\n").Want(200, "")
	held := a.Invoke("shop/pay@1", `{}`).Want(409, "duplicate_suspected")
	equal(t, held.Header.Get("Content-Type")+held.Get("status")+held.Get("command_status"), "application/problem+json409pending")
	resume := "/v1/commands/" + held.Command() + "/resume"
	a.Do("POST", resume, `{"input":{"n":9}}`).Want(400, "invalid_input")
	a.Do("GET", resume, "").Want(405, "method_not_allowed")
	equal(t, a.Do("GET", "/v1/commands/"+held.Command(), "").Get("status"), "pending")
	target.WantCalls(2)
	equal(t, a.Do("POST", resume, "").Want(200, "").Get("status"), "succeeded")
	target.WantCalls(3)
}

func TestHTTPEnvelopeIsStrict(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	bodies := []string{
		``, `[]`, `{}`, `{"checkpoint":1}`, `{"checkpoint":"shop/get@1"} x`, `{"checkpoint":"shop/get@1","account":"me"}`,
		`{"checkpoint":"shop/get@1","Input":{}}`, `{"checkpoint":"shop/get@1","input":{},"input":{}}`,
		`{"checkpoint":"shop/get@1","input":[]}`, `{"checkpoint":"shop/get@1","input":{"a":]}`,
	}
	for _, body := range bodies {
		a.Do("POST", "/v1/invoke", body).Want(400, "invalid_input")
	}
	equal(t, decisions(g, "code", "invalid_input", "agent", "coder"), len(bodies))
	for _, key := range []string{`""`, `"open`, `"a"b`, `"\n"`, strings.Repeat("k", 256)} {
		a.Invoke("shop/get@1", `{}`, "Idempotency-Key", key).Want(400, "invalid_input")
	}
	a.Invoke("shop/get", `{}`).Want(404, "unknown_checkpoint")
	a.Do("GET", "/v1/commands", "").Want(400, "invalid_input")
	a.Do("GET", "/v1/nothing", "").Want(404, "not_found")
	equal(t, g.With("").Do("POST", "/v1/invoke", `{`).Want(401, "unauthenticated").Header.Get("WWW-Authenticate"),
		`Bearer realm="postern", resource_metadata="`+g.URL+`/.well-known/oauth-protected-resource"`)
	target.WantCalls(0)
}
