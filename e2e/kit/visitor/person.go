// Package visitor plays a person and their OAuth client over plain HTTP, for
// tests that need a consent but no browser.
package visitor

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/passkey/softkey"
)

// Callback is where clients are sent back to. Nothing listens there, and it is never fetched.
const Callback = "http://127.0.0.1/callback"

// Origin is where a node's console and authorization server are.
func Origin(g *kit.Gateway) string { return strings.Replace(g.URL, "127.0.0.1", "localhost", 1) }

// Page is where a request has ended up.
type Page struct {
	Status int
	URL    *url.URL
	Body   string
}

// Get reads a value from a JSON body.
func (p Page) Get(path ...string) string { return kit.Get(p.Body, path...) }

// Person has cookies, and an authenticator.
type Person struct {
	Key    *softkey.Key
	t      testing.TB
	origin string
	http   *http.Client
}

// New returns someone who is not signed in.
func New(t testing.TB, g *kit.Gateway) *Person {
	jar, _ := cookiejar.New(nil) // never fails
	return &Person{softkey.New(t, Origin(g)), t, Origin(g), &http.Client{
		Jar: jar, Timeout: kit.Patience, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if next.URL.Path == "/callback" {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

// Enrolled returns the person of a declared account, signed in with a new passkey.
func Enrolled(t testing.TB, g *kit.Gateway, account string) *Person {
	t.Helper()
	p := New(t, g)
	if page := p.Act("/console/enrol", url.Values{"code": {g.Must("account", "enrol", account)}}); page.Status != http.StatusOK {
		t.Fatalf("enrolling: %s", page.Body)
	}
	return p
}

func (p *Person) send(method, address, body, accept string, headers ...string) Page {
	p.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = p.origin + address
	}
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	if request.URL.Path == "/callback" {
		return Page{Status: http.StatusSeeOther, URL: request.URL}
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := p.http.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body) // a short body fails the test's own check
	page := Page{response.StatusCode, response.Request.URL, string(text)}
	if next, err := response.Location(); err == nil {
		page.URL = next
	}
	return page
}

// Open follows a link to its end, or as far as a client's callback.
func (p *Person) Open(address string) Page {
	p.t.Helper()
	return p.send(http.MethodGet, address, "", "text/html")
}

// Post sends a form once.
func (p *Person) Post(address string, form url.Values, headers ...string) Page {
	p.t.Helper()
	return p.send(http.MethodPost, address, form.Encode(), "application/json", headers...)
}

// Act submits a form as the console's script does: it answers with the passkey if asked, and goes where it is sent.
func (p *Person) Act(path string, form url.Values) Page {
	p.t.Helper()
	page := p.Post(path, form)
	if options := kit.Raw(page.Body, "options"); options != "" {
		answer := p.Key.Get
		if page.Get("options", "user") != "" {
			answer = p.Key.Create
		}
		answered := url.Values{"answer": {string(answer([]byte(options)))}}
		maps.Copy(answered, form)
		page = p.Post(path, answered)
	}
	if next := page.Get("next"); next != "" {
		return p.Open(next)
	}
	return page
}
