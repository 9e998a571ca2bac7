// Package console times the console's pages, through the built binary, with
// 10,000 pending approvals and a million audit records:
//
//	go test -bench . -benchtime 20x ./console
package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/bench/history"
	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/passkey/softkey"
)

const pending, records = 10_000, 1_000_000

const configuration = `accounts: {me: {}, lead: {groups: [finance], roles: [auditor]}}
expose: [{checkpoints: ["*"], via: [http]}]
entitle: [{to: ["account:me"], checkpoints: ["*"]}]
layers: [{name: desk, rules: [{id: review, require: {approval: {by: ["group:finance"]}}}]}]
limits: {pending_approvals: %d}
services: {shop: {mcp: %s, checkpoints: {refund: {resource: "orders/{order}", summary: "Refund order {order}"}}}}
`

func BenchmarkPages(b *testing.B) {
	shop := kit.NewTarget(b, kit.Write("refund", `{"order":{"type":"integer"}}`))
	g := kit.Serve(b, fmt.Sprintf(configuration, pending, shop.HTTP()))
	if err := history.Fill(b.Context(), home.Options{Config: g.Config, Store: g.Store}, records, 0); err != nil {
		b.Fatal(err)
	}
	fillInbox(b, g.Agent("me", "coder"))
	get := signIn(b, g, "lead")
	for _, page := range []struct{ name, path, shows string }{
		{"inbox", "", "Refund order"},
		{"inbox count", "waiting", fmt.Sprint(`"total":`, pending)},
		{"audit", "audit", "shop/refund"},
		{"audit by command", "audit?command=" + history.Command(250), "customers/50/orders/250"},
		{"audit by resource", "audit?resource=customers/7&agent=agent-2", "customers/7/orders"},
		{"audit denials", "audit?outcome=denied", "customers/"},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				kit.Contains(b, get(page.path), page.shows)
			}
		})
	}
}

func fillInbox(b *testing.B, agent *kit.Agent) {
	var calls errgroup.Group
	calls.SetLimit(16)
	for order := range pending {
		calls.Go(func() error {
			if reply := agent.Invoke("shop/refund@1", fmt.Sprintf(`{"order":%d}`, order)); reply.Status != http.StatusAccepted {
				return fmt.Errorf("order %d: %d %s %w", order, reply.Status, reply.Body, reply.Err)
			}
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		b.Fatal(err)
	}
}

// signIn enrols an account, and returns how its person gets a page.
func signIn(b *testing.B, g *kit.Gateway, account string) func(path string) string {
	origin := strings.Replace(g.URL, "127.0.0.1", "localhost", 1)
	host, form := strings.TrimPrefix(origin, "http://"), url.Values{"code": {g.Must("account", "enrol", account)}}
	enrol := func() kit.Reply {
		return g.With("").Do(http.MethodPost, "/console/enrol", form.Encode(),
			"Host", host, "Content-Type", "application/x-www-form-urlencoded", "Accept", "application/json").Want(http.StatusOK, "")
	}
	form.Set("answer", string(softkey.New(b, origin).Create([]byte(enrol().Raw("options")))))
	cookie, _, _ := strings.Cut(enrol().Header.Get("Set-Cookie"), ";")
	return func(path string) string {
		return g.With("").Do(http.MethodGet, "/console/"+path, "", "Host", host, "Cookie", cookie).Body
	}
}
