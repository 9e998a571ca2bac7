package change

import (
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestDiff(t *testing.T) {
	r := serve(t, rights+finance)
	for _, input := range []string{`{"id":1}`, `{"id":1}`, `{"id":2}`, `{}`} {
		r.call("get", input).Want(200, "")
	}
	r.call("refund", `{"id":1,"amount":5}`).Want(200, "")
	r.call("refund", `{"id":1,"amount":2000}`).Want(403, "denied")
	r.call("find", `{"email":"ann@a.example"}`).Want(200, "")
	r.call("secret", `{}`).Want(404, "unknown_checkpoint")
	r.Run("diff").OK("Nothing differs between revision 1 and the files.")

	original := kit.ReadFile(t, r.Config)
	const last = "[group:finance]}}}\n"
	rule := func(text string) []string { return []string{last, last + "      - " + text + "\n"} }
	for name, c := range map[string]struct{ edit, want []string }{
		"a restriction, also on the call that named no customer": {rule(`{id: vip, checkpoints: [shop/get], resources: [customers/1], deny: Not them.}`), []string{
			"Narrows:\n  everyone: now denied: shop/get on customers/1 (finance/vip)", "Of 8 calls", "3 would be decided differently, and 0 cannot",
			"3 calls of shop/get by me/coder: allowed -> denied"}},
		"conditions that stay go the same way": {rule(`{id: ask, checkpoints: [shop/refund], require: {confirm: true}}`), []string{
			"1 would be decided differently, and 0 cannot", "1 call of shop/refund by me/coder: allowed -> needs confirmation"}},
		"a changed condition on input": {[]string{"> 1000", "> 5000"}, []string{
			"Widens:\n  everyone: no longer denied: shop/refund when input.amount > 1000", "0 would be decided differently, and 2 cannot", "it depends on its input"}},
		"a condition on what is recorded": {rule(`{id: bots, checkpoints: [shop/get], when: 'originator.agent == "coder" && time.getFullYear() > 2000', deny: No bots.}`), []string{
			"4 would be decided differently, and 0 cannot"}},
		"one keyed resource": {rule(`{id: ann, checkpoints: [shop/find], resources: [people/ann@a.example], deny: Not her.}`), []string{
			"0 would be decided differently, and 1 cannot", "keyed identifier"}},
		"all keyed resources": {rule(`{id: all, checkpoints: [shop/find], resources: ["people/*"], deny: Nobody.}`), []string{
			"1 would be decided differently, and 0 cannot"}},
		"one item of a list": {[]string{"shop/close]", "shop/close, shop/secret]"}, []string{
			"Becomes reachable by me (via http, mcp):\n    shop/secret@1", "Widens:\n  group:support: now entitled: shop/secret (entitle/1)\n\n", "hidden -> not hidden"}},
		"groups": {[]string{"lead: {groups: [finance", "lead: {groups: [support, finance", "me: {groups: [support], ", "me: {"}, []string{
			"Widens:\n  account:lead: now entitled: shop/close, ", "Narrows:\n  account:me: no longer entitled", "7 would be decided differently", "allowed -> hidden"}},
	} {
		r.Write(original)
		r.Edit(c.edit...)
		t.Log(name)
		r.Run("diff").OK(c.want...)
	}

	r.Write(original)
	r.Edit("me: {groups: [support], ", "me: {")
	r.Apply()
	r.call("get", `{"id":1}`).Want(404, "unknown_checkpoint")
	back := r.Must("diff", "2", "1", "--json")
	if kit.Get(back, "recorded", "different", "0", "after") != "allowed" || kit.Get(back, "rules", "0", "says") != "entitled" || kit.Get(back, "from") != "2" {
		t.Error(back)
	}
	r.Run("diff", "1", "9").Fails("there is no revision 9")
	r.Run("diff", "first").Fails("not the number of a revision")
	r.Must("audit", "erase", "--resource", "customers/1", "--yes")
	r.Run("diff", "1", "2").OK("the record is erased")
	r.shop.WantCalls(6)
}

func TestDiffShowsALoweredRisk(t *testing.T) {
	r := serve(t, rights)
	r.call("close", `{}`).Want(202, "approval_required")
	r.Edit("    checkpoints:\n", "    checkpoints:\n      close: {risk: medium}\n")
	r.Pin()
	r.Run("diff").OK("Widens:\n  everyone: no longer required to have confirmation by the account's person: shop/close (baseline/high-risk)",
		"1 call of shop/close by me/coder: needs confirmation by the account's person -> allowed")
}

func TestDiffShowsLooserSettings(t *testing.T) {
	r := serve(t, rights)
	r.Edit("    checkpoints:\n", "    receives: internal\n    checkpoints:\n      secret: {output: {card: mask, name: show}, private: true}\n")
	r.Pin()
	kit.Lacks(t, r.Apply(), "Widens")
	r.Edit("receives: internal", "receives: confidential\n    trusted: [hosts/docs.example]", "card: mask", "card: show", ", private: true", "")
	r.Pin()
	r.Run("diff").OK(`Widens:
  shop/secret: output shows more of card
  shop/secret: the mark private is removed
  shop: may receive confidential data, and not only internal
  shop: sending to hosts/docs.example is trusted, and asks nobody
`)
	r.Run("diff", "--json").OK(`"loosened":["shop/secret: output shows more of card"`)
	r.Run("diff", "2", "1").OK("shop/secret: output is removed", "shop: may receive secret data")
}
