package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// TripLifetime is how long a person may stay at the provider.
const TripLifetime = 10 * time.Minute

const ticketContext = "sso ticket"

const errTrip = evidence.Refusal("this sign-in took too long, or was not started in this browser; start again")

// Trip is a person's way to the provider and back.
type Trip struct {
	Purpose string
	Data    string   // for whoever goes on afterwards
	Account string   // who must come back; empty for anyone
	Fresh   bool     // they must authenticate anew
	ACR     []string // and in this way
	Offline bool     // ask their leave for a refresh token
}

// ticket is a trip as the browser keeps it, sealed, so that any node can end it.
type ticket struct {
	Trip
	State, Verifier, Issuer string
	Started                 time.Time
}

// Begin returns the address to send the browser to, and the ticket that it must bring back.
func (c *Client) Begin(ctx context.Context, trip Trip) (address, sealed string, err error) {
	_, p, err := c.current(ctx)
	if err != nil {
		return "", "", err
	}
	t := ticket{trip, rand.Text(), oauth2.GenerateVerifier(), p.Issuer, time.Now()}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(t.Verifier), oauth2.SetAuthURLParam("nonce", t.nonce()), oauth2.AccessTypeOffline}
	if trip.Fresh {
		options = append(options, oauth2.SetAuthURLParam("max_age", "0"), oauth2.SetAuthURLParam("prompt", oidc.PromptLogin))
	} else if trip.Offline {
		options = append(options, oauth2.SetAuthURLParam("prompt", oidc.PromptConsent))
	}
	if len(trip.ACR) > 0 {
		options = append(options, oauth2.SetAuthURLParam("acr_values", strings.Join(trip.ACR, " ")))
	}
	sealed, err = c.home.Keys.SealText(ticketContext, t)
	return p.oauth.AuthCodeURL(t.State, options...), sealed, err
}

func (t *ticket) nonce() string { return oauth2.S256ChallengeFromVerifier("nonce " + t.Verifier) }

func (c *Client) current(ctx context.Context) (*config.Revision, *provider, error) {
	revision, _, err := c.gate.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	if revision.SSO == nil {
		return nil, nil, evidence.Refusal("single sign-on is not set up")
	}
	p, err := c.provider(ctx, revision.SSO)
	return revision, p, c.trouble(err)
}

// trouble tells the operator what went wrong with the provider, and the person whom to ask.
func (c *Client) trouble(err error) error {
	if _, told := errors.AsType[evidence.Refusal](err); told || err == nil {
		return err
	}
	c.log.Warn("single sign-on", "error", err)
	return evidence.Refusal("the identity provider gave no answer that Postern can accept; try again, or ask an operator, whose log says why")
}

// Return is the end of a trip.
type Return struct {
	Trip
	Proof *evidence.Challenge // not yet stored
	// Unrenewable means that Postern holds no refresh token for the account,
	// and that an Offline trip might get one.
	Unrenewable bool
}

// Finish takes the provider's answer and the browser's ticket, and keeps the person's claims.
func (c *Client) Finish(ctx context.Context, sealed string, answer url.Values) (*Return, error) {
	revision, p, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	var t ticket
	switch {
	case !c.home.Keys.OpenText(ticketContext, sealed, &t) || answer.Get("state") != t.State || t.Issuer != p.Issuer || time.Since(t.Started) > TripLifetime:
		return nil, errTrip
	case (answer.Has("iss") || p.AuthorizationResponseIssParameterSupported) && answer.Get("iss") != p.Issuer:
		return nil, evidence.Refusal("this answer comes from another issuer than the one that was asked")
	case answer.Has("error"):
		c.log.Info("single sign-on was refused", "error", answer.Get("error"), "description", answer.Get("error_description"))
		return nil, evidence.Refusal("the identity provider did not sign you in")
	}
	tokens, id, said, err := p.redeem(ctx, &t, answer.Get("code"))
	if err != nil {
		return nil, c.trouble(err)
	}
	proof, err := t.proof(id, p.settings)
	if err != nil {
		return nil, err
	}
	vouched, err := said.account(p.settings.Claims)
	if err == nil {
		vouched.ID, err = said.name(p.settings.Claims.Name)
	}
	if err != nil {
		return nil, err
	}
	vouched.Refresh = c.sealRefresh(id.Subject, tokens.RefreshToken)
	var renewable bool
	if proof.Account, renewable, err = c.home.Identity.Admit(ctx, revision.File, vouched); err != nil {
		return nil, err
	}
	if t.Account != "" && t.Account != proof.Account {
		return nil, evidence.Refusal("you signed in at the provider as someone else")
	}
	return &Return{Trip: t.Trip, Proof: proof, Unrenewable: !renewable && !t.Offline}, nil
}

func (p *provider) redeem(ctx context.Context, t *ticket, code string) (*oauth2.Token, *oidc.IDTokenClaims, claims, error) {
	tokens, err := p.oauth.Exchange(p.context(ctx), code, oauth2.VerifierOption(t.Verifier))
	if err != nil {
		return nil, nil, nil, err
	}
	id, err := p.idToken(ctx, tokens)
	if err != nil {
		return nil, nil, nil, err
	}
	if id == nil || id.Nonce != t.nonce() {
		return nil, nil, nil, errors.New("the ID token is missing, or is from another sign-in")
	}
	said, err := p.gather(ctx, id.Subject, tokens, id)
	return tokens, id, said, err
}

// proof rests on the ID token alone, since the browser could have changed what the provider was asked.
func (t *ticket) proof(id *oidc.IDTokenClaims, settings *config.SSO) (*evidence.Challenge, error) {
	proof := &evidence.Challenge{
		ID: "chl_" + strings.ToLower(t.State), Purpose: t.Purpose, Scope: []byte(t.nonce()), Method: "sso", Credential: "sso",
		Deadline: t.Started.Add(TripLifetime), Authenticated: time.Unix(max(1, min(int64(id.AuthTime), time.Now().Unix())), 0),
	}
	if t.Fresh && proof.Authenticated.Before(t.Started.Add(-clockSkew)) {
		return nil, evidence.Refusal("the provider did not have you authenticate anew, which this takes")
	}
	acr := id.AuthenticationContextClassReference
	if acr != "" {
		proof.ACR = []string{acr}
	}
	if slices.Contains(id.AuthenticationMethodsReferences, "mfa") || slices.Contains(settings.MFA, acr) {
		proof.Strength = policy.MFA
	}
	return proof, nil
}

// Spend stores the proof, in the commit of the act that it was given for.
func (r *Return) Spend(tx *store.Tx) error { return evidence.Prove(tx, r.Proof) }
