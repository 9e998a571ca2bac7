package pages

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

// todos knows nothing of Postern.
const todos = `<ul></ul><script>
	window.register = () => {
		window.adding = new AbortController();
		document.modelContext.registerTool({
			name: "add", description: "Adds a to-do.", inputSchema: {type: "object", properties: {title: {type: "string"}}, required: ["title"]},
			execute({title}) {
				document.querySelector("ul").append(Object.assign(document.createElement("li"), {textContent: title}));
				return {content: [{type: "text", text: "Added " + title}]};
			},
		}, {signal: adding.signal});
		document.modelContext.registerTool({
			name: "count", description: "Counts the to-dos.", annotations: {readOnlyHint: true},
			execute: async () => ({count: document.querySelectorAll("li").length, owner: "unlisted"}),
		});
	};
</script>`

func TestWebMCPPagesNeedOneTag(t *testing.T) {
	t.Parallel()
	polyfill := filepath.Join(kit.Node(t).Modules, "@mcp-b", "webmcp-polyfill", "dist", "index.iife.js")
	const load = `<script src="/polyfill.js"></script>`
	for name, page := range map[string]string{
		"polyfill before the tag": todos + load + `<script>register()</script>TAG`,
		"polyfill long after":     todos + `TAG<script>onload = () => document.body.append(Object.assign(document.createElement("script"), {src: "/polyfill.js", onload: register}))</script>`,
		"native":                  todos + `TAG<script>onload = register</script>`,
	} {
		t.Run(name, func(t *testing.T) {
			feature := map[bool]string{true: "enable-blink-features", false: "disable-blink-features"}[name == "native"]
			b := browser.Start(t, chromedp.Flag(feature, "WebMCP"))
			mux, origin := site(t)
			service := kit.AllowAll + "services: {app: {page: {origins: [%q]}, checkpoints: {%s}}}"
			g := kit.New(t, fmt.Sprintf(service, origin, ""))
			g.Run("pin", "--yes").Fails("no tab is connected")
			g.Start()
			mux.HandleFunc("/polyfill.js", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, polyfill) })
			serve(mux, "/", strings.Replace(page, "TAG", g.Must("tag", g.URL), 1))
			agent := g.Agent("me", "coder")
			b.Enrol(g, "me")
			b.Open(origin)
			if name == "native" && b.Eval(`typeof document.modelContext?.getTools`) != "function" {
				t.Skip("this Chromium has no WebMCP")
			}
			b.Until(`postern.manifest().capabilities.length === 2`)
			same(t, b.Eval(`!document.modelContext.__isWebMCPPolyfill`), fmt.Sprint(name == "native"))
			connect(b)
			same(t, pageTools(agent), "")

			g.Write(fmt.Sprintf(service, origin, "add: {effect: write, output: {result: {text: show}}}, count: {output: {result: {count: show}}}"))
			kit.Contains(t, g.Pin(), "the tab of account me at "+origin, "Adds a to-do.")
			g.Apply()
			same(t, pageTools(agent), "app_add app_count")
			same(t, agent.Call("app_add", `{"title":"milk"}`).WantCode("").Text(), `{"result":{"text":"Added milk"}}`)
			b.Await("milk")
			same(t, agent.Call("app_count", `{}`).WantCode("").Text(), `{"result":{"count":1}}`)
			b.Eval(`adding.abort()`)
			awaitTools(t, agent, "app_count")
		})
	}
}
