package console

import (
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/sso"
)

// Why a person goes to the identity provider.
const (
	toSignIn  = "sign in"
	toStepUp  = "step up"
	toEnrol   = "enrol"
	toConsent = "consent"
)

// maxTicket leaves room for its cookie's name. A browser drops a cookie of more than 4,096 bytes without a word.
const maxTicket = 4000

// isVouched reports whether the person's account comes from single sign-on.
func (c *console) isVouched(v *visit) bool {
	revision, _ := c.gate.Revision()
	_, declared := revision.Accounts[v.who.ID]
	return revision.SSO != nil && !declared
}

// ticketCookie binds a trip to the browser that began it.
const ticketCookie = "-sso"

func (c *console) travel(v *visit, trip sso.Trip) (reply, error) {
	address, ticket, err := c.oauth.Providers.Begin(v.Context(), trip)
	if err != nil {
		return reply{}, err
	} else if len(ticket) > maxTicket {
		return reply{}, evidence.Refusal("this is too much to take to the identity provider and back; sign in at the console's front page and enrol a passkey first, or choose fewer services")
	}
	c.setCookie(v, ticketCookie, ticket, sso.TripLifetime)
	return reply{Next: address}, nil
}

func (c *console) signInAtProvider(v *visit) (reply, error) {
	return c.travel(v, sso.Trip{Purpose: toSignIn, Data: v.next()})
}

func (c *console) enrolAtProvider(v *visit) (reply, error) {
	trip := sso.Trip{Purpose: toEnrol, Account: v.who.ID, Fresh: true}
	if revision, _ := c.gate.Revision(); revision.SSO != nil {
		trip.ACR = revision.SSO.MFA
	}
	return c.travel(v, trip)
}

func (c *console) stepUp(v *visit) (reply, error) {
	found, err := c.desk.Review(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return reply{}, err
	}
	acr, _ := found.StepUp()
	if revision, _ := c.gate.Revision(); len(acr) == 0 && found.Need.Requester.Strength != "" && revision.SSO != nil {
		acr = revision.SSO.MFA
	}
	return c.travel(v, sso.Trip{Purpose: toStepUp, Data: found.ID, Account: v.who.ID, Fresh: true, ACR: acr})
}

// callback is the one GET that acts. What it does was posted before, and is
// sealed in the ticket; the provider's answer is the proof for it.
func (c *console) callback(v *visit) error {
	back, err := c.oauth.Providers.Finish(v.Context(), c.readCookie(v, ticketCookie), v.Form)
	if err != nil {
		return err
	}
	c.dropCookie(v, ticketCookie)
	next, err := c.arrive(v, back)
	switch {
	case err != nil:
		return err
	case next.Code != "":
		return c.render(v, http.StatusOK, view{Template: "first_passkey", Title: "Enrol a passkey", Data: next.Code})
	}
	v.redirect(next.Next)
	return nil
}

func (c *console) arrive(v *visit, back *sso.Return) (reply, error) {
	switch {
	case back.Purpose == toConsent:
		form, _ := url.ParseQuery(back.Data) // consent encoded it
		return c.grant(v, back.Account, form, back.Spend)
	case back.Purpose == toSignIn && back.Unrenewable:
		// Many providers give a refresh token only if they are told to ask the person.
		back.Offline = true
		return c.travel(v, back.Trip)
	}
	cookie, err := c.people.SignInVouched(v.Context(), back.Proof)
	if err != nil {
		return reply{}, err
	}
	c.setCookie(v, "", cookie, passkey.SignInLifetime)
	if v.who, err = c.people.Person(v.Context(), cookie); err != nil {
		return reply{}, err
	}
	switch back.Purpose {
	case toEnrol:
		code, err := c.people.FirstCodeVouched(v.Context(), back.Proof)
		return reply{Code: code}, err
	case toStepUp:
		return reply{Next: evidence.Page(back.Data)}, c.desk.Authenticate(v.Context(), v.who, back.Data, back.Proof)
	}
	return reply{Next: back.Data}, nil
}
