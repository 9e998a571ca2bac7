package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/config"
)

// Nothing is dialled here: the addresses are only classified.
func TestIsPublic(t *testing.T) {
	for public, addresses := range map[bool]string{
		true: "203.0.113.7 ::ffff:203.0.113.7 2001:db8::1",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::ffff:10.0.0.1 ::a00:1 fe80::1 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:a00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != public {
				t.Errorf("%s: public is not %v", address, public)
			}
		}
	}
}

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
	if _, err := d.http.Get(mock.URL + "/good"); !errors.Is(err, errPrivate) {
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
