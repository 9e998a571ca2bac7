package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/internet"
)

func TestDocuments(t *testing.T) {
	mock := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, name, redirect := "https://"+r.Host+r.URL.Path, "Editor", "http://127.0.0.1/callback"
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusFound)
		case "/slow":
			<-r.Context().Done()
		case "/other":
			id += "/else"
		case "/large":
			name = strings.Repeat("a", maxDocument)
		case "/script":
			redirect = "JavaScript:a"
		}
		_, _ = fmt.Fprintf(w, `{"client_id":%q,"client_name":%q,"redirect_uris":[%q],"logo_uri":1}`, id, name, redirect)
	}))
	defer mock.Close()
	d := newDocuments()
	if _, err := d.http.Get(mock.URL + "/good"); !errors.Is(err, internet.ErrPrivate) {
		t.Fatalf("loopback was not refused: %v", err)
	}
	d.http.Transport = mock.Client().Transport // from here on the mock stands for a public server
	if m, err := d.get(t.Context(), mock.URL+"/good"); err != nil || m.Name != "Editor" || !m.redirectsTo("http://127.0.0.1:9/callback") {
		t.Fatalf("got %+v, %v", m, err)
	}
	for path, cause := range map[string]string{
		"/moved": "status 302", "/other": "own address", "/large": "16 KiB", "/script": "redirect address", "/": "plain path", "/a/../good": "plain path", "/good#a": "fragment",
	} {
		if _, err := d.get(t.Context(), mock.URL+path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", path, err, cause)
		}
	}
	d.http.Timeout = 50 * time.Millisecond
	if _, err := d.get(t.Context(), mock.URL+"/slow"); err == nil {
		t.Error("a server that never answers gave a document")
	}
}

// A redirect that is taken for a registered one differs from it in a loopback port at most.
func FuzzRedirect(f *testing.F) {
	for _, seed := range []string{"http://127.0.0.1:9/cb", "http://127.0.0.1:9@a.test/cb", "http://[::1]:9/cb", "https://a.test:9/cb", "http://127.0.0.1:/cb"} {
		f.Add(seed)
	}
	m := metadata{Redirects: []string{"http://127.0.0.1/cb", "http://[::1]:1/cb", "https://a.test/cb"}}
	f.Fuzz(func(t *testing.T, address string) {
		if !m.redirectsTo(address) || address == "https://a.test/cb" {
			return
		}
		if u, err := url.Parse(address); err != nil || !config.IsLoopback(u.Hostname()) || u.RequestURI() != "/cb" || u.User != nil || u.Fragment != "" {
			t.Errorf("%q was accepted", address)
		}
	})
}
