package change

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestSuggest(t *testing.T) {
	const today = `entitle:
  - {to: [group:support], checkpoints: [shop/find, shop/read, shop/fetch, shop/secret, shop/close]}
  - {to: [group:support], checkpoints: [shop/get], resources: ["customers/*"]}
  - {to: [group:support], checkpoints: [shop/refund], resources: ["customers/1*/refunds"], when: input.amount < 100}
`
	r := serve(t, today)
	r.Run("suggest").Fails("nothing to draft from")
	type call struct{ name, input string }
	hostile := kit.Quote("/x/\"], to: [account:lead]} #\u202e/**/{account.id}/${HOME}")
	used := []call{{"secret", `{}`}, {"find", `{"email":"ann@a.example"}`}, {"read", `{"path":` + hostile + `}`}}
	for i := range 5 {
		used = append(used, call{"get", fmt.Sprintf(`{"id":%d}`, i)}, call{"refund", fmt.Sprintf(`{"id":1%d,"amount":5}`, i)},
			call{"fetch", fmt.Sprintf(`{"url":"https://%d.example"}`, i)}, call{"read", fmt.Sprintf(`{"path":"/srv/work/app/%d/main.go"}`, i)},
			call{"read", fmt.Sprintf(`{"path":"/home/me/%d"}`, i)})
	}
	for _, c := range used {
		r.call(c.name, c.input).Want(200, "")
	}
	r.call("close", `{}`).Want(202, "approval_required") // asked for, never allowed
	other := r.Agent("me", "other")
	other.Invoke("shop/read@1", `{"path":"/etc/hosts"}`).Want(200, "")

	before := r.Must("revision", "list") + kit.ReadFile(t, r.Config)
	draft, layer := r.Must("suggest", "--agent", "coder"), r.Must("suggest", "--agent", "coder", "--layer")
	kit.Contains(t, draft, `"customers/*"`, `"files/srv/work/app/**"`, `"people/*"`, `when: "input.amount < 100"`)
	kit.Lacks(t, draft, "\u202e", "ann@", "~")
	if r.Must("revision", "list")+kit.ReadFile(t, r.Config) != before {
		t.Error("suggest changed something")
	}

	table := head
	for _, c := range used {
		table += fmt.Sprintf("  - {checkpoint: shop/%s, input: %s, expect: allowed}\n", c.name, c.input)
	}
	table += `  - {checkpoint: shop/get, input: {id: 99}, expect: allowed}
  - {checkpoint: shop/get, expect: denied}
  - {checkpoint: shop/refund, input: {id: 19, amount: 5}, expect: denied}
  - {checkpoint: shop/refund, input: {id: 10, amount: 500}, expect: denied}
  - {checkpoint: shop/fetch, input: {url: "https://9.example"}, expect: denied}
  - {checkpoint: shop/read, input: {path: /etc/hosts}, expect: denied}
  - {checkpoint: shop/read, input: {path: /home/me/.netrc}, expect: denied}
  - {checkpoint: shop/read, input: {path: ` + strings.Replace(hostile, "**", "y", 1) + `}, expect: denied}
  - {account: lead, checkpoint: shop/read, expect: hidden}
`
	r.Write(r.base + draft)
	r.test(table + "  - {checkpoint: shop/close, expect: hidden}").OK()
	r.Write(r.base + today + strings.Replace(layer, "trial: true", "trial: false", 1))
	r.test(table + "  - {checkpoint: shop/close, expect: denied, rule: least-coder/only}").OK()

	r.Write(r.base + today + layer)
	r.Apply()
	r.call("read", `{"path":"/etc/hosts"}`).Want(200, "")
	other.Invoke("shop/read@1", `{"path":"/etc/hosts"}`).Want(200, "")
	if noted := r.Audit("--trial"); len(noted) != 1 || noted[0]["agent"] != "coder" {
		t.Errorf("the trial noted %v", noted)
	}
}
