package signin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

const clientSecret = "a-secret-of-the-test"

type claims = map[string]any

// provider is an OpenID provider that a test scripts. Its refresh tokens work once.
type provider struct {
	*httptest.Server
	key *ecdsa.PrivateKey

	sync.Mutex
	people    map[string]claims // by subject; someone who is missing has left
	at        string            // the subject at the browser
	forge     claims            // put over each ID token
	issuer    string            // in the answer to the browser, if not the true one
	down      bool
	terse     bool // a refresh gives no ID token, and the user information only the subject
	asked     url.Values
	granted   map[string]grant // by code or token
	refreshes int
	reuses    int
}

type grant struct {
	subject string
	asked   url.Values
}

func newProvider(t *testing.T) *provider {
	p := &provider{people: map[string]claims{}, granted: map[string]grant{}}
	p.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) config(more string) string {
	return "sso: {issuer: " + p.URL + ", client_id: postern, client_secret: '${SSO_SECRET}', " + more + "}\n"
}

func (p *provider) do(change func()) {
	p.Lock()
	defer p.Unlock()
	change()
}

// seat puts someone at the browser.
func (p *provider) seat(subject, email string, groups ...string) {
	p.do(func() {
		p.at, p.people[subject] = subject, claims{"sub": subject, "email": email, "email_verified": true, "groups": groups}
	})
}

func (p *provider) sign(layers ...claims) string {
	all := claims{"iss": p.URL, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: p.key, KeyID: "1"}}, nil)
	token, _ := jwt.Signed(signer).Claims(all).Serialize()
	return token
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Lock()
	defer p.Unlock()
	send := func(status int, value any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(value)
	}
	switch {
	case p.down:
		send(503, claims{"error": "temporarily_unavailable"})
	case r.URL.Path == "/.well-known/openid-configuration":
		about := claims{"issuer": p.URL, "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys"}
		if p.terse {
			about["userinfo_endpoint"] = p.URL + "/me"
		}
		send(200, about)
	case r.URL.Path == "/me":
		send(200, claims{"sub": p.at})
	case r.URL.Path == "/keys":
		send(200, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), KeyID: "1", Use: "sig"}}})
	case r.URL.Path == "/auth":
		code, issuer := rand.Text(), p.URL+p.issuer
		p.asked = r.URL.Query()
		p.granted[code] = grant{p.at, p.asked}
		http.Redirect(w, r, p.asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": p.asked["state"], "iss": {issuer}}.Encode(), http.StatusSeeOther)
	default:
		send(p.token(r))
	}
}

func (p *provider) token(r *http.Request) (int, claims) {
	if _, secret, _ := r.BasicAuth(); secret != clientSecret {
		return 401, claims{"error": "invalid_client"}
	}
	credential := r.FormValue("code") + r.FormValue("refresh_token")
	g, unused := p.granted[credential]
	delete(p.granted, credential)
	if !unused {
		p.reuses++
	}
	if p.people[g.subject] == nil || g.asked != nil && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != g.asked.Get("code_challenge") {
		return 400, claims{"error": "invalid_grant"}
	}
	if g.asked == nil {
		p.refreshes++
	}
	refresh := rand.Text()
	p.granted[refresh] = grant{subject: g.subject}
	id := p.sign(claims{"aud": "postern", "nonce": g.asked.Get("nonce"), "auth_time": time.Now().Unix()}, p.people[g.subject], p.forge)
	if p.terse && g.asked == nil {
		id = ""
	}
	return 200, claims{"access_token": rand.Text(), "token_type": "Bearer", "refresh_token": refresh, "id_token": id}
}
