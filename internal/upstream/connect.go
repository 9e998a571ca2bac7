package upstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

// ConnectTime is how long a person has to sign in at a service.
const ConnectTime = 10 * time.Minute

// attempt is a sign-in under way. The person's browser keeps it, sealed, so any node can finish it and no other
// browser can.
type attempt struct {
	Account, Actor, State, Verifier, Redirect, Issuer string
	NamesItself                                       bool
	Client                                            client
	Expires                                           time.Time
}

// Begin returns where an account's person signs in, and what their browser must bring back to Finish.
func (s *Service) Begin(ctx context.Context, account, actor, redirect string) (address, cookie string, err error) {
	server, err := s.discover(ctx)
	if err != nil {
		return "", "", err
	}
	if u, err := url.Parse(server.Authorize); err != nil || s.secure(u) != nil || !slices.Contains(server.Challenges, "S256") {
		return "", "", errors.New("its authorization server offers no sign-in over https with PKCE")
	}
	a := attempt{
		Account: account, Actor: actor, State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Redirect: redirect,
		Issuer: server.Issuer, NamesItself: server.NamesItself, Expires: time.Now().Add(ConnectTime),
	}
	if a.Client, err = s.register(ctx, server, redirect); err != nil {
		return "", "", err
	}
	flow := oauth2.Config{ClientID: a.Client.ID, RedirectURL: redirect, Endpoint: oauth2.Endpoint{AuthURL: server.Authorize}}
	if server.scope != "" {
		flow.Scopes = []string{server.scope}
	}
	cookie, err = s.Vault.keys.SealText(s.place("attempt", ""), a)
	return flow.AuthCodeURL(a.State, oauth2.S256ChallengeOption(a.Verifier), oauth2.SetAuthURLParam("resource", server.resource)), cookie, err
}

// Finish takes the authorization server's answer, and keeps the account's tokens if their sign-in to the console still
// stands: the account may have been disabled or removed while that server was asked.
func (s *Service) Finish(ctx context.Context, account, signIn, cookie string, answer url.Values) error {
	var a attempt
	switch {
	case !s.Vault.keys.OpenText(s.place("attempt", ""), cookie, &a) || a.Account != account || time.Now().After(a.Expires) ||
		subtle.ConstantTimeCompare([]byte(a.State), []byte(answer.Get("state"))) != 1:
		return errors.New("this sign-in was not started in this browser, or took too long")
	case (a.NamesItself || a.Issuer != "" && answer.Has("iss")) && answer.Get("iss") != a.Issuer:
		return errors.New("the answer comes from another authorization server than the one asked")
	case answer.Get("code") == "":
		return fmt.Errorf("the authorization server answered %.40q", answer.Get("error"))
	}
	t, err := s.ask(ctx, a.Client, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {a.Verifier}, "redirect_uri": {a.Redirect},
	})
	if err != nil {
		return err
	}
	t.Link, t.Connected = rand.Text(), time.Now()
	sealed, err := s.seal(a.Account, t)
	if err != nil {
		return err
	}
	return s.Vault.store.Write(ctx, func(tx *store.Tx) error {
		if stands, err := evidence.Stands(tx, signIn); !stands {
			return cmp.Or(err, errors.New("you are no longer signed in"))
		}
		s.record(tx, "link.connect", a.Account, a.Actor)
		_, err := tx.Exec(`INSERT INTO links (service, account, version, lease, tokens) VALUES ($1, $2, $3, 0, $4)
			ON CONFLICT (service, account) DO UPDATE SET version = excluded.version, lease = 0, tokens = excluded.tokens`, s.Name, a.Account, t.Link, sealed)
		return err
	})
}

// Connected tells since when an account has been linked, or gives the zero time.
func (s *Service) Connected(ctx context.Context, account string) (time.Time, error) {
	row, err := s.load(ctx, account)
	if row == nil {
		return time.Time{}, err
	}
	return row.Connected, nil
}

// Disconnect forgets an account's tokens. Once it returns, no node admits a call with them.
func (s *Service) Disconnect(ctx context.Context, account, actor string) error {
	row, err := s.load(ctx, account)
	if err != nil {
		return err
	}
	err = s.Vault.store.Write(ctx, func(tx *store.Tx) error {
		gone, err := tx.Exec(`DELETE FROM links WHERE service = $1 AND account = $2`, s.Name, account)
		if gone > 0 {
			s.record(tx, "link.disconnect", account, actor)
		}
		return err
	})
	if err == nil && row != nil {
		s.revoke(ctx, &row.tokens)
	}
	return err
}
