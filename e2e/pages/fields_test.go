package pages

import (
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

const people = `{
	"records": {"people": {"id": "show", "name": "show", "note": "show", "score": "show", "card": "mask", "mails": "held", "pin": "held", "debt": "held"}},
	"state": {"search": "show"},
	"capabilities": [{"name": "say", "description": "Says something.", "effect": "read", "record": "people/{id}", "output": {"*": "all"}}]}`

func TestFieldsOfALivePage(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	mux, origin := site(t)
	g := gateway(t, origin, people, kit.AllowAll)
	serve(mux, "/", g.Must("tag", g.URL)+`<script type="module">
		window.wire = []; window.muted = false;
		const send = WebSocket.prototype.send;
		WebSocket.prototype.send = function (frame) { if (wire.push(frame) && !(muted && frame.includes('"offer"'))) send.call(this, frame); };
		window.manifest = `+people+`;
		window.list = Array.from({length: 101}, (_, i) => ({id: "p" + i, name: "Person " + i, score: 101, note: "order 41015", pin: "101"}));
		Object.assign(list[0], {card: "4000123412349876", mails: ["one@mail.example", "two@mail.example"], debt: 0});
		postern.declare(manifest);
		postern.show({records: {people: list}, state: {search: "private words"}});
		postern.offer(manifest.capabilities[0], () => act());</script>`)
	agent := g.Agent("me", "coder")
	b.Enrol(g, "me")
	b.Open(origin)
	connect(b)
	say := func(act string) kit.Reply {
		b.Eval(`void (window.act = () => ` + act + `)`)
		return agent.Invoke("app/say@1", `{"id":"p0"}`).Want(200, "")
	}

	// A short held value spoils no other field, and no count.
	first := agent.Invoke("app/describe@1", `{"limit":1}`).Want(200, "")
	kit.Contains(t, first.Body, `"score":101`, `"note":"order 41015"`, `"total":101`, `"pin":"alias_`, `"untrusted":true`)

	same(t, say(`({text: "to TWO@mail.example, or /send?to=one%40mail.example", "one@mail.example": 1, pin: 101})`).Raw("result", "result"),
		`{"text":"to [withheld], or /send?to=[withheld]","[withheld]":1,"pin":"[withheld]"}`)
	same(t, say(`"Charged 4000123412349876."`).Get("result", "result", "text"), "Charged ****9876.")
	same(t, say(`"Nothing of the record."`).Raw("result"), `{"result":{"text":"Nothing of the record."}}`)
	kit.Lacks(t, b.Eval(`wire.join()`), "mail.example", `"pin":"101"`, `"debt":0`)

	// What the page stops showing is withheld before anyone pins again. What it starts to show waits for the pin.
	b.Eval(`postern.declare({records: {people: {id: "show", name: "mask", card: "show", pin: "held"}}, state: {search: "omit"}})`)
	kit.Eventually(t, "the page's own list holds", func() bool {
		return agent.Invoke("app/describe@1", `{"limit":1}`).Get("result", "records", "people", "0", "name") != "Person 0"
	})
	now := agent.Invoke("app/describe@1", `{"limit":1}`).Body
	kit.Contains(t, now, `"card":"****9876"`, first.Raw("result", "records", "people", "0", "pin"))
	kit.Lacks(t, now, "score", "mail", "private words")
	after := say(`postern.show({records: {people: [{...list[0], note: "changed"}]}, state: {search: "other words"}})`).Raw("result", "after")
	kit.Contains(t, after, `"id":"p0"`, `{"id":"p25"}`, `"cut":true`)
	kit.Lacks(t, after, "changed", "Person 0", "other words", "p26")

	// The page has changed, and Postern has not heard of it yet.
	b.Eval(`void (muted = true, window.ran = false, act = () => (ran = true), postern.show({records: {people: [list[1]]}}))`)
	agent.Invoke("app/say@1", `{"id":"p0"}`).Want(403, "target_not_admitted")
	b.Eval(`void (postern.show({records: {people: list}}), postern.offer({...manifest.capabilities[0], effect: "write"}, act))`)
	agent.Invoke("app/say@1", `{"id":"p0"}`).Want(403, "target_not_admitted")
	same(t, b.Eval(`ran`)+b.Problems(), "false")
}
