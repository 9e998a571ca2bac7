// Package catalog times start-up, listing, searching and a call, through the
// built binary, with ten checkpoints and with 5,000:
//
//	go test -bench . -benchtime 1s ./catalog
package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// The account is entitled to half of the tools, by resource, and a layer denies a fifth of those.
const configuration = `accounts: {me: {groups: [support]}}
expose: [{checkpoints: ["*"]}]
entitle: [{to: ["group:support"], checkpoints: ["shop/get_*"], resources: ["records/**"]}]
layers: [{name: desk, rules: [{id: closed, checkpoints: ["shop/*8"], deny: Closed.}]}]
services: {shop: {mcp: %s, checkpoints: {"*": {resource: "records/{id}"}}}}
tasks: {all: {checkpoints: ["shop/*"], search: true}}
`

const tool = `{"name":"%s_%s_%d","description":"Works on one %[2]s of the shop, in region %[3]d. It needs the record's number, and can narrow the fields that it ` +
	`returns. Use it when a customer asks about it, and never for records of another region.","inputSchema":{"type":"object","properties":{` +
	`"id":{"type":"integer","description":"The number of the record in region %[3]d."},"fields":{"type":"array","items":{"type":"string"}},` +
	`"format":{"type":"string","enum":["short","full"]}},"required":["id"]},"annotations":{"readOnlyHint":true}}`

func serve(b *testing.B, size int) *kit.Gateway {
	nouns := strings.Fields("order customer invoice parcel refund coupon review")
	tools := make([]kit.Tool, size)
	for i := range tools {
		tools[i].JSON = fmt.Sprintf(tool, []string{"get", "audit"}[i%2], nouns[i%len(nouns)], i)
	}
	return kit.Serve(b, fmt.Sprintf(configuration, kit.NewTarget(b, tools...).HTTP()))
}

func BenchmarkCatalog(b *testing.B) {
	for _, size := range []int{10, 5000} {
		g := serve(b, size)
		a := g.Agent("me", "coder")
		request := func(name, path, method, params, want string) {
			body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				for b.Loop() {
					kit.Contains(b, a.Do("POST", path, body).Body, want)
				}
			})
		}
		b.Run(fmt.Sprint(size, "/ready"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				g.Stop()
				b.StartTimer()
				g.Restart()
			}
		})
		request("list", "/mcp", "tools/list", `{}`, "shop_get_order_0")
		request("search", "/mcp/all", "tools/call", `{"name":"postern_search","arguments":{"query":"get an order"}}`, "shop_get_order_")
		request("call", "/mcp", "tools/call", `{"name":"shop_get_order_0","arguments":{"id":1}}`, "structuredContent")
		g.Stop()
	}
}
