package audit

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestADecisionKeepsItsWholeSnapshotForGood(t *testing.T) {
	t.Parallel()
	target := kit.NewTarget(t, kit.Write("refund", `{"order":{"type":"integer"}}`))
	config := func(highest string) string {
		return kit.AllowAll + `services: {shop: {mcp: ` + target.HTTP() + `, checkpoints: {refund: {resource: "orders/{order}", class: confidential}}}}
layers: [{name: desk, rules: [{id: cap, checkpoints: [shop/refund], when: input.order > ` + highest + `, deny: No.}]}]`
	}
	g := kit.Serve(t, config("7"))
	a := g.Agent("me", "coder")
	decision := func(order string) string {
		reply := a.Invoke("shop/refund@1", `{"order":`+order+`}`, "Postern-Client", "editor", "traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
		return g.Must("audit", "list", "--json", "--kind", "decision", "--command", reply.Command())
	}
	allowed, denied := decision("7"), decision("8")
	target.WantCalls(1)
	for _, record := range []string{allowed, denied} {
		kit.Contains(t, record, `"account":"me"`, `"originator":{"name":"coder","verified":true}`, `"declared":"editor"`, `"delegation":"dlg_`,
			`"path":["agent:coder","http"]`, `"service":"shop"`, `"checkpoint":"shop/refund@1"`, `"checkpoint_version":1`, `"revision":1`,
			`"trace":"`+trace, `"input_class":"public"`, `"result_class":"confidential"`)
	}
	kit.Contains(t, allowed, `"outcome":"allowed"`, `"instance":"kit@1"`, `"mode":"automatic"`, `"ancestry":["orders","orders/7"]`)
	kit.Contains(t, denied, `"outcome":"denied"`, `"rule":"desk/cap"`, `"mode":"deny"`, `"resources":["orders/8"]`)
	if one, other := kit.Get(allowed, "digest"), kit.Get(denied, "digest"); len(one) != 64 || len(other) != 64 || one == other {
		t.Errorf("the digests are %q and %q", one, other)
	}

	g.Update(config("8"))
	kit.Contains(t, decision("8"), `"outcome":"allowed"`, `"revision":2`, kit.Get(denied, "digest"))
	kit.Contains(t, g.Must("audit", "list", "--json"), allowed, denied)
}

func TestEveryActOfAnOperatorIsRecorded(t *testing.T) {
	t.Parallel()
	const secret = "kept-value-4711"
	g := kit.New(t, kit.AllowAll+"services: {shop: {mcp: "+kit.NewTarget(t, kit.Read("get", "")).HTTP()+"}}")
	thumbprint := strings.TrimSpace(g.Must("device", "key", filepath.Join(g.Dir, "device.pem")))
	var actions []string
	for _, act := range [][2]string{
		{"pin", "pin --yes"}, {"apply", "apply --yes"}, {"secret.set", "secret set KEY"}, {"secret.remove", "secret remove KEY"},
		{"token.create", "token create --account me --agent coder"}, {"token.renew", "token renew --agent coder"}, {"revoke", "revoke --agent coder"},
		{"pause", "pause shop"}, {"resume", "resume shop"}, {"assertion.rotate", "assertion rotate"},
		{"device.add", "device add laptop --account me --thumbprint " + thumbprint}, {"device.remove", "device remove laptop"},
		{"account.enrol", "account enrol me"}, {"account.disable", "account disable me"}, {"account.enable", "account enable me"},
		{"backup", "backup copy.db"}, {"key.rotate", "key rotate"},
	} {
		cmd := g.Command(strings.Fields(act[1])...)
		cmd.Stdin = strings.NewReader(secret)
		kit.Run(t, cmd).OK()
		actions = append(actions, act[0])
	}
	log := g.Must("audit", "list", "--json", "--kind", "admin")
	kit.Lacks(t, log, secret, `"actor":""`)
	for line := range strings.Lines(log) {
		if len(actions) > 0 && kit.Get(line, "action") == actions[0] {
			actions = actions[1:]
		}
	}
	if len(actions) > 0 {
		t.Errorf("no record of %s in:\n%s", actions[0], log)
	}
}
