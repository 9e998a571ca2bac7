package upstream

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern/e2e/kit"
)

const clientSecret = "the-client-secret-1"

// provider is a protected MCP server with its authorization server. A refresh token is good once, and using it again
// ends the sign-in.
type provider struct {
	*kit.Target
	url string

	mu        sync.Mutex
	user      string            // who signs in next
	claims    string            // the resource that the metadata names
	answersAs string            // the issuer that a redirect names
	access    map[string]string // users by token
	refresh   map[string]string
	codes     map[string]url.Values
	issued    []string
	sessions  map[string]string // users by MCP session
	counts    map[string]int
	exchange  func(subject string) (user string)
	meanwhile func() // runs before a request for tokens is answered
}

func newProvider(t *testing.T) *provider {
	p := &provider{access: map[string]string{}, refresh: map[string]string{}, codes: map[string]url.Values{}, sessions: map[string]string{}, counts: map[string]int{}}
	whoami := func(c *kit.Call) string {
		return kit.Text(c.Header.Get("User") + " with " + c.Header.Get("Authorization"))
	}
	p.Target = kit.NewTarget(t, kit.Read("whoami", "").With(whoami), kit.Write("put", `{"n":{"type":"integer"}}`))
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	p.url, p.claims, p.answersAs = server.URL, server.URL+"/mcp", server.URL+"/auth"
	route := func(pattern string, answer func(http.ResponseWriter, *http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.FormValue("grant_type") == "refresh_token" {
				time.Sleep(100 * time.Millisecond) // room for a race
			}
			p.with(func() { _ = json.NewEncoder(w).Encode(answer(w, r)) })
		})
	}
	route("GET /about", func(http.ResponseWriter, *http.Request) any {
		return map[string]any{"resource": p.claims, "authorization_servers": []string{p.url + "/auth"}}
	})
	route("GET /.well-known/oauth-authorization-server/auth", func(http.ResponseWriter, *http.Request) any {
		return map[string]any{
			"issuer": p.url + "/auth", "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token", "registration_endpoint": p.url + "/register",
			"revocation_endpoint": p.url + "/revoke", "code_challenge_methods_supported": []string{"S256"}, "authorization_response_iss_parameter_supported": true,
		}
	})
	route("POST /register", func(http.ResponseWriter, *http.Request) any { return map[string]string{"client_id": "registered"} })
	route("POST /revoke", func(_ http.ResponseWriter, r *http.Request) any { delete(p.refresh, r.FormValue("token")); return nil })
	route("GET /authorize", func(w http.ResponseWriter, r *http.Request) any {
		code := rand.Text()
		p.codes[code] = r.Form
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}, "iss": {p.answersAs}}.Encode(), http.StatusFound)
		return nil
	})
	route("POST /token", p.token)
	mux.HandleFunc("/mcp", p.serve)
	return p
}

func (p *provider) with(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *provider) count(what string) (n int) {
	p.with(func() { n = p.counts[what] })
	return n
}

func (p *provider) token(w http.ResponseWriter, r *http.Request) any {
	user, grant := "", r.FormValue("grant_type")
	id, secret, _ := r.BasicAuth()
	if p.counts[grant]++; p.meanwhile != nil {
		p.meanwhile()
	}
	switch asked := p.codes[r.FormValue("code")]; {
	case r.FormValue("resource") != p.url+"/mcp":
	case grant == "authorization_code":
		if delete(p.codes, r.FormValue("code")); asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) &&
			asked.Get("redirect_uri") == r.FormValue("redirect_uri") && asked.Get("scope") == "shop" && asked.Get("resource") == p.url+"/mcp" {
			user = p.user
		}
	case grant == "refresh_token":
		user = p.refresh[r.FormValue("refresh_token")]
		if delete(p.refresh, r.FormValue("refresh_token")); user == "" {
			clear(p.refresh)
			clear(p.access)
		}
	case id != "postern" || secret != clientSecret:
	case grant == "client_credentials":
		user = "machine"
	case strings.HasSuffix(grant, "token-exchange"):
		user = p.exchange(r.FormValue("subject_token"))
	}
	if user == "" {
		w.WriteHeader(http.StatusBadRequest)
		return map[string]string{"error": "invalid_grant"}
	}
	access, refresh := rand.Text(), rand.Text()
	p.access[access], p.refresh[refresh], p.issued = user, user, append(p.issued, access, refresh)
	return map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}
}

func (p *provider) serve(w http.ResponseWriter, r *http.Request) {
	var user string
	p.with(func() {
		user = p.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		session := r.Header.Get("Mcp-Session-Id")
		if user == "" && r.Header.Get("Traceparent") != "" {
			p.counts["calls turned away"]++
		} else if session == "" {
			session = rand.Text()
			p.sessions[session] = user
			w.Header().Set("Mcp-Session-Id", session)
		}
		r.Header.Set("User", p.sessions[session]) // like many servers, it goes by the session
	})
	if user == "" {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/about", scope="shop"`, p.url))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.ServeHTTP(w, r)
}
