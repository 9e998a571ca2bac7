// Package exposure_test checks what agents are given and what they may send, through the real binary.
package exposure_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const (
	card  = "4111111111111111"
	legal = "Legal Name Ltd"

	customerSchema = `{"type":"object","additionalProperties":false,"required":["id","name","email","phone","card","tier","legal","home"],
		"$defs":{"home":{"type":"object","required":["street"],"properties":{"street":{"type":"string"},"zip":{"type":"integer"}}}},
		"properties":{"id":{"type":"integer"},"name":{"type":"string"},"email":{"type":"string","format":"email"},"phone":{"type":"string","pattern":"^\\+"},
		"card":{"type":"integer"},"tier":{"enum":["gold"]},"legal":{"type":"string"},"note":{"type":"string"},"home":{"$ref":"#/$defs/home"}}}`

	settings = `
    checkpoints:
      get_customer:
        resource: "customers/{id}"
        output: {id: show, name: show, note: show, email: alias, phone: alias, card: mask, tier: mask, legal: approver, home: {zip: show}}
      list_customers:
        output: {customers: {$record: "customers/{id}", id: show, email: alias}}
      send_receipt:
        resource: "customers/{id}"
        input: {to: {alias: email}}
`
	twoAccounts = `accounts: {me: {}, lead: {}}
expose: [{checkpoints: ["*"]}]
entitle: [{to: ["account:me", "account:lead"], checkpoints: ["*"]}]
`
)

func email(id string) string { return "customer" + id + "@mail.example" }

func customer(id string) string {
	return fmt.Sprintf(`{"id":%s,"name":"Customer %[1]s","email":%[2]q,"phone":"+1555010%[1]s","card":%[3]s,"tier":"gold","legal":%[4]q,`+
		`"note":"Wrote from %[5]s","home":{"street":"1 Hidden Lane","zip":12345}}`, id, email(id), card, legal, email(id))
}

func returning(tool kit.Tool, schema string) kit.Tool {
	tool.JSON = strings.TrimSuffix(tool.JSON, "}") + `,"outputSchema":` + strings.Join(strings.Fields(schema), "") + `}`
	return tool
}

func newShop(t *testing.T) *kit.Target {
	return kit.NewTarget(t,
		returning(kit.Read("get_customer", `{"id":{"type":"integer"}}`), customerSchema).With(func(c *kit.Call) string {
			return kit.Structured(customer(kit.Get(c.Arguments, "id")))
		}),
		kit.Read("list_customers", "").With(func(*kit.Call) string {
			all := make([]string, 1000)
			for i := range all {
				all[i] = customer(fmt.Sprint(i + 1))
			}
			return kit.Text(`{"customers":[` + strings.Join(all, ",") + `]}`)
		}),
		returning(kit.Write("send_receipt", `{"id":{"type":"integer"},"to":{"type":"string","pattern":"@"},"text":{"type":"string"}}`),
			`{"type":"object","properties":{"to":{"type":"string","format":"email"}}}`).With(func(c *kit.Call) string {
			return kit.Structured(`{"to":` + kit.Raw(c.Arguments, "to") + `}`)
		}),
	)
}

func configuration(shop *kit.Target, checkpoints string) string {
	return twoAccounts + "services:\n  shop:\n    mcp: " + shop.HTTP() + checkpoints
}

// nowhere fails if a value is in the server's log, the audit log or any of Postern's files.
func nowhere(t *testing.T, g *kit.Gateway, values ...string) {
	t.Helper()
	files := func() {
		if err := filepath.WalkDir(g.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				for _, value := range values {
					if strings.Contains(kit.ReadFile(t, path), value) {
						t.Errorf("%s holds %s", path, value)
					}
				}
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	files() // with the write-ahead log
	g.Stop()
	files()
	kit.Lacks(t, g.Log()+g.Must("audit", "list", "--json"), values...)
}
