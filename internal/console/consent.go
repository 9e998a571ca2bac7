package console

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/sso"
	"github.com/postern/postern/internal/store"
)

// reachable returns the services at which an account could call something.
func (c *console) reachable(ctx context.Context, account string) (services []string, err error) {
	revision, _, err := c.gate.Current(ctx)
	if err != nil {
		return nil, err
	}
	who := revision.Account(account)
	for _, cp := range revision.Catalog.All() {
		if revision.Services[cp.Service] != nil && !slices.Contains(services, cp.Service) && authorizes(revision, who, cp) {
			services = append(services, cp.Service)
		}
	}
	return services, nil
}

func (c *console) consentPage(v *visit) (view, error) {
	r, err := c.oauth.Open(v.Form.Get("request"))
	if err != nil {
		return view{}, err
	}
	services, err := c.reachable(v.Context(), v.who.ID)
	if err != nil {
		return view{}, err
	}
	devices, err := c.home.Identity.Devices(v.Context(), v.who.ID)
	if err != nil {
		return view{}, err
	}
	to, err := url.Parse(r.Redirect)
	return view{Template: "consent", Title: "Connect an agent", Data: map[string]any{
		"Request": r, "Sealed": v.Form.Get("request"), "Account": v.who.ID, "Services": services, "Devices": devices, "To": to,
	}}, err
}

// consent takes a fresh proof, as a sign-in can be stolen: a passkey or, from
// someone who has none, authenticating anew at the identity provider.
func (c *console) consent(v *visit) (reply, error) {
	answer, given := v.answer()
	v.PostForm.Del("answer")
	chosen := v.PostForm.Encode()
	if given {
		proof, err := c.people.Verify(v.Context(), v.who, toConsent, []byte(chosen), answer)
		if err != nil {
			return reply{}, c.people.Refused(v.Context(), v.who, "token.create", err)
		}
		return c.grant(v, v.who.ID, v.PostForm, proof.Spend)
	}
	if _, _, err := c.chosenTerms(v.Context(), v.who.ID, v.PostForm); err != nil {
		return reply{}, err
	}
	if keys, err := c.people.List(v.Context(), v.who.ID); err == nil && len(keys) == 0 && c.isVouched(v) {
		return c.travel(v, sso.Trip{Purpose: toConsent, Data: chosen, Account: v.who.ID, Fresh: true})
	}
	return ask(c.people.Ask(v.Context(), v.who, toConsent, []byte(chosen)))
}

func (c *console) grant(v *visit, account string, form url.Values, prove func(*store.Tx) error) (reply, error) {
	r, terms, err := c.chosenTerms(v.Context(), account, form)
	if err != nil {
		return reply{}, err
	}
	next, err := c.oauth.Grant(v.Context(), r, terms, prove)
	return reply{Next: next}, err
}

// chosenTerms reads the form. It always names services, so that one which is
// added later needs a new consent.
func (c *console) chosenTerms(ctx context.Context, account string, form url.Values) (*oauth.Request, identity.Terms, error) {
	terms := identity.Terms{Account: account, Agent: form.Get("agent"), Device: form.Get("device")}
	terms.Scope.ReadOnly = form.Get("access") != "write"
	r, err := c.oauth.Open(form.Get("request"))
	if err != nil {
		return nil, terms, err
	}
	services, err := c.reachable(ctx, account)
	if err != nil {
		return nil, terms, err
	}
	for _, service := range services {
		if slices.Contains(form["service"], service) {
			terms.Scope.Checkpoints = append(terms.Scope.Checkpoints, service+"/*")
		}
	}
	if len(terms.Scope.Checkpoints) == 0 {
		return nil, terms, evidence.Refusal("choose at least one service")
	}
	if terms.Lifetime, err = config.ParseDuration(form.Get("lifetime")); err != nil || terms.Lifetime < time.Second || terms.Lifetime > identity.DefaultLifetime {
		return nil, terms, evidence.Refusal("choose a lifetime of at most 30 days")
	}
	return r, terms, identity.CheckAgent(terms.Agent)
}

func (c *console) decline(v *visit) (reply, error) {
	r, err := c.oauth.Open(v.PostForm.Get("request"))
	if err != nil {
		return reply{}, err
	}
	return reply{Next: c.oauth.Decline(r)}, nil
}
