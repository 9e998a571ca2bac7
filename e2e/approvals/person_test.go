package approvals

import (
	"strings"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/passkey/softkey"
	"github.com/postern/postern/internal/review"
)

// person is someone with a passkey and a browser.
type person struct {
	*rig
	key    *softkey.Key
	cookie string
}

func (r *rig) origin() string { return strings.Replace(r.URL, "127.0.0.1", "localhost", 1) }

func (r *rig) stranger() *person { return &person{rig: r, key: softkey.New(r.t, r.origin())} }

// enrolled takes an account through its first enrolment.
func (r *rig) enrolled(account string) *person {
	r.t.Helper()
	p := r.stranger()
	check(r.t, p.enrol(r.Must("account", "enrol", account)))
	return p
}

func (p *person) enrol(code string) error {
	_, options, err := p.inspect().People.BeginEnrol(p.t.Context(), code)
	if err == nil {
		p.cookie, err = p.inspect().People.FinishEnrol(p.t.Context(), code, "laptop", p.key.Create(options))
	}
	return err
}

func (p *person) signInAnswer() []byte {
	options, err := p.inspect().People.BeginSignIn()
	check(p.t, err)
	return p.key.Get(options)
}

func (p *person) signIn(answer []byte) (err error) {
	p.cookie, err = p.inspect().People.FinishSignIn(p.t.Context(), answer)
	return err
}

func (p *person) who() *passkey.Person {
	p.t.Helper()
	who, err := p.inspect().People.Person(p.t.Context(), p.cookie)
	check(p.t, err)
	return who
}

func (p *person) signedIn() bool {
	_, err := p.inspect().People.Person(p.t.Context(), p.cookie)
	return err == nil
}

func consent(standing *evidence.Standing, batch ...held) review.Consent {
	c := review.Consent{Standing: standing}
	for _, h := range batch {
		c.Approvals = append(c.Approvals, h.approval)
	}
	return c
}

// answer has the passkey answer for a consent.
func (p *person) answer(c review.Consent) ([]byte, error) {
	options, err := p.inspect().Begin(p.t.Context(), p.who(), c)
	if err != nil {
		return nil, err
	}
	return p.key.Get(options), nil
}

func (p *person) finish(c review.Consent, answer []byte) error {
	return p.inspect().Finish(p.t.Context(), p.who(), c, answer)
}

func (p *person) give(c review.Consent) error {
	answer, err := p.answer(c)
	if err != nil {
		return err
	}
	return p.finish(c, answer)
}

func (p *person) approve(batch ...held) { p.t.Helper(); check(p.t, p.give(consent(nil, batch...))) }

func (p *person) cannot(h held, why string) { p.t.Helper(); refused(p.t, p.give(consent(nil, h)), why) }

func (p *person) reject(h held, note string) error {
	return p.inspect().Reject(p.t.Context(), p.who(), h.approval, note)
}

func (p *person) changeKeys(c passkey.Change) (string, error) {
	options, err := p.inspect().People.BeginChange(p.t.Context(), p.who(), c)
	if err != nil {
		return "", err
	}
	return p.inspect().People.FinishChange(p.t.Context(), p.who(), c, p.key.Get(options))
}

func (p *person) review(h held) *review.Review {
	p.t.Helper()
	page, err := p.inspect().Review(p.t.Context(), p.who(), h.approval)
	check(p.t, err)
	return page
}

func (p *person) inboxHolds(n int) {
	p.t.Helper()
	inbox, err := p.inspect().Inbox(p.t.Context(), p.who(), "", 100)
	check(p.t, err)
	equal(p.t, inbox.Total, n)
	equal(p.t, len(inbox.Approvals), n)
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
