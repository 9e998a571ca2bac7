// Package signin tests OAuth, single sign-on, workloads and devices through the binary.
package signin

import (
	"net/url"
	"slices"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

const tokenPath = "/oauth/token"

type rig struct {
	*kit.Gateway
	t    *testing.T
	shop *kit.Target
	base string
}

func start(t *testing.T, more string) *rig {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", `{"id":{"type":"integer"}}`), kit.Write("put", `{"id":{"type":"integer"}}`))
	base := `accounts: {me: {}, lead: {groups: [finance]}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me", "group:support"], checkpoints: ["shop/*", "depot/*"]}]
services: {shop: {mcp: ` + shop.HTTP() + "}, depot: {mcp: " + shop.HTTP() + "}, vault: {mcp: " + shop.HTTP() + "}}\n"
	return &rig{kit.Serve(t, base+more, "SSO_SECRET="+clientSecret), t, shop, base}
}

// get calls a read with the access token among tokens.
func (r *rig) get(tokens visitor.Page) kit.Reply {
	return r.With(tokens.Get("access_token")).Call("shop_get", `{}`)
}

// recorded fails the test unless an audit record has these fields, given as name, value, name, value.
func (r *rig) recorded(fields ...string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.Audit(), func(record map[string]any) bool {
		for i := 0; i < len(fields); i += 2 {
			if record[fields[i]] != fields[i+1] {
				return false
			}
		}
		return true
	}) {
		r.t.Errorf("no record with %q in:\n%s", fields, r.Must("audit", "list"))
	}
}

const refused = "-31000" // the JSON-RPC code of a refusal before any tool is known

func want(t *testing.T, page visitor.Page, status int, parts ...string) visitor.Page {
	t.Helper()
	if page.Status != status {
		t.Fatalf("status %d at %s, want %d: %s", page.Status, page.URL, status, page.Body)
	}
	address, _ := url.QueryUnescape(page.URL.String())
	kit.Contains(t, address+"\n"+page.Body, parts...)
	return page
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
