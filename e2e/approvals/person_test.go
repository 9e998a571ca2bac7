package approvals

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/passkey/softkey"
	"github.com/postern/postern/internal/review"
)

// person is someone with a passkey and a browser. They act through the console's routes.
type person struct {
	*rig
	node   *kit.Gateway
	key    *softkey.Key
	cookie http.Cookie
}

func origin(g *kit.Gateway) string { return strings.Replace(g.URL, "127.0.0.1", "localhost", 1) }

func (r *rig) stranger() *person {
	return &person{rig: r, node: r.Gateway, key: softkey.New(r.t, origin(r.Gateway)), cookie: http.Cookie{Name: "none"}}
}

// enrolled takes an account through its first enrolment.
func (r *rig) enrolled(account string) *person {
	r.t.Helper()
	p := r.stranger()
	check(r.t, p.enrol(r.Must("account", "enrol", account)))
	return p
}

// moveTo takes the browser to another node.
func (p *person) moveTo(node *kit.Gateway) { p.node, p.key.Origin = node, origin(node) }

func (p *person) send(method, path string, form url.Values, headers ...string) (kit.Reply, error) {
	p.t.Helper()
	reply := p.node.With("").Do(method, "/console/"+path, form.Encode(), append([]string{
		"Host", strings.TrimPrefix(origin(p.node), "http://"), "Origin", origin(p.node), "Sec-Fetch-Site", "same-origin",
		"Content-Type", "application/x-www-form-urlencoded", "Accept", "application/json", "Cookie", p.cookie.Name + "=" + p.cookie.Value,
	}, headers...)...)
	check(p.t, reply.Err)
	if set, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie")); err == nil && set.Value != "" { // keeps a copy after signing out
		p.cookie = *set
	}
	if reply.Status != http.StatusOK {
		return reply, errors.New(strings.ToLower(fmt.Sprint(reply.Status, " ", reply.Body)))
	}
	return reply, nil
}

func (p *person) post(path string, form url.Values, headers ...string) error {
	p.t.Helper()
	_, err := p.send(http.MethodPost, path, form, headers...)
	return err
}

// prompt posts a form for the first time, and has the passkey answer.
func (p *person) prompt(path string, form url.Values, key func(options []byte) []byte) (string, error) {
	reply, err := p.send(http.MethodPost, path, form)
	if err != nil {
		return "", err
	}
	return string(key([]byte(reply.Raw("options")))), nil
}

// ceremony posts a form, and again with the passkey's answer.
func (p *person) ceremony(path string, form url.Values, key func(options []byte) []byte) (kit.Reply, error) {
	answer, err := p.prompt(path, form, key)
	if err != nil {
		return kit.Reply{}, err
	}
	return p.send(http.MethodPost, path, with(form, answer))
}

func with(form url.Values, answer string) url.Values {
	answered := url.Values{"answer": {answer}}
	maps.Copy(answered, form)
	return answered
}

func (p *person) enrol(code string) error {
	_, err := p.ceremony("enrol", url.Values{"code": {code}, "name": {"laptop"}}, p.key.Create)
	return err
}

func (p *person) signInAnswer() string {
	answer, err := p.prompt("sign-in", nil, p.key.Get)
	check(p.t, err)
	return answer
}

func (p *person) signIn(answer string) error { return p.post("sign-in", with(nil, answer)) }

func (p *person) signedIn() bool {
	_, err := p.send(http.MethodGet, "waiting", nil)
	return err == nil
}

// consent is the form that approves.
func consent(standing *evidence.Standing, batch ...held) url.Values {
	form := url.Values{}
	if standing != nil {
		form = url.Values{"grant": {"briefly"}, "checkpoint": standing.Checkpoints, "subtree": {standing.Subtree}}
		if standing.Session {
			form.Set("grant", "session")
		}
	}
	for _, h := range batch {
		form.Add("id", h.approval)
	}
	return form
}

func (p *person) answer(consent url.Values) (string, error) {
	return p.prompt("approve", consent, p.key.Get)
}

func (p *person) finish(consent url.Values, answer string, headers ...string) error {
	return p.post("approve", with(consent, answer), headers...)
}

func (p *person) give(consent url.Values) error {
	_, err := p.ceremony("approve", consent, p.key.Get)
	return err
}

func (p *person) approve(batch ...held) { p.t.Helper(); check(p.t, p.give(consent(nil, batch...))) }

func (p *person) cannot(h held, why string) { p.t.Helper(); refused(p.t, p.give(consent(nil, h)), why) }

func (p *person) reject(h held, reason string) error {
	return p.post("approvals/"+h.approval+"/reject", url.Values{"reason": {reason}})
}

func (p *person) revokeGrant(id string) error { return p.post("grants/"+id+"/revoke", nil) }

func (p *person) endSession(id string) error { return p.post("sessions/"+id+"/end", nil) }

func (p *person) changeKeys(c passkey.Change) (code string, err error) {
	reply, err := p.ceremony("passkeys", url.Values{"account": {c.Account}, "remove": {c.Remove}}, p.key.Get)
	return kit.Get(reply.Body, "code"), err
}

func (p *person) inboxHolds(n int) {
	p.t.Helper()
	reply, err := p.send(http.MethodGet, "waiting", nil)
	check(p.t, err)
	equal(p.t, reply.Get("total"), fmt.Sprint(n))
}

// The rest reads what the person's pages are made from, so that tests do not depend on their wording.

func (p *person) who() *passkey.Person {
	p.t.Helper()
	signIn, _, _ := strings.Cut(p.cookie.Value, ".")
	who, err := p.inspect().People.Person(p.t.Context(), signIn)
	check(p.t, err)
	return who
}

func (p *person) review(h held) *review.Review {
	p.t.Helper()
	page, err := p.inspect().Review(p.t.Context(), p.who(), h.approval)
	check(p.t, err)
	return page
}

func (p *person) grants() []*evidence.Grant {
	p.t.Helper()
	grants, err := p.inspect().Grants(p.t.Context(), p.who())
	check(p.t, err)
	return grants
}

func (p *person) sessions() []*evidence.Session {
	p.t.Helper()
	sessions, err := p.inspect().Sessions(p.t.Context(), p.who())
	check(p.t, err)
	return sessions
}
