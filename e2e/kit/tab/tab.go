// Package tab plays a connected page and its person without a browser, for tests of the socket and for benchmarks.
package tab

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/passkey/softkey"
)

// Person is signed in to a node's console, and has a passkey.
type Person struct {
	node   *kit.Gateway
	origin string
	cookie string
	key    *softkey.Key
}

// Enrol gives an account its first passkey.
func Enrol(t testing.TB, g *kit.Gateway, account string) *Person {
	t.Helper()
	p := &Person{node: g, origin: strings.Replace(g.URL, "127.0.0.1", "localhost", 1)}
	p.key = softkey.New(t, p.origin)
	reply := p.ceremony("enrol", url.Values{"code": {strings.TrimSpace(g.Must("account", "enrol", account))}}, p.key.Create)
	p.cookie, _, _ = strings.Cut(reply.Want(http.StatusOK, "").Header.Get("Set-Cookie"), ";")
	return p
}

// Post sends a form to a path below /console/.
func (p *Person) Post(path string, form url.Values) kit.Reply {
	return p.node.With("").Do(http.MethodPost, "/console/"+path, form.Encode(), "Host", strings.TrimPrefix(p.origin, "http://"),
		"Content-Type", "application/x-www-form-urlencoded", "Accept", "application/json", "Cookie", p.cookie)
}

func (p *Person) ceremony(path string, form url.Values, key func(options []byte) []byte) kit.Reply {
	reply := p.Post(path, form)
	if reply.Status != http.StatusOK {
		return reply
	}
	form.Set("answer", string(key([]byte(reply.Raw("options")))))
	return p.Post(path, form)
}

// Connect fills in the connect window. The reply's "ticket" is for Dial.
func (p *Person) Connect(origin, delegation, scope string) kit.Reply {
	return p.ceremony("connect", url.Values{"origin": {origin}, "delegation": {delegation}, "scope": {scope}, "lifetime": {"1h"}}, p.key.Get)
}

// Rejoin returns a ticket for one more tab.
func (p *Person) Rejoin(origin string) string {
	return p.Post("connect/rejoin", url.Values{"origin": {origin}}).Want(http.StatusOK, "").Get("ticket")
}

// Delegation returns the id of an account's first delegation.
func Delegation(g *kit.Gateway, account string) string {
	return kit.Get(strings.SplitN(g.Must("token", "list", "--json", "--account", account), "\n", 2)[0], "id")
}

// Tab is a page's socket.
type Tab struct {
	*websocket.Conn
	Next string // the ticket for its next socket

	t testing.TB
}

// Open opens a socket as a page of origin would, and sends nothing.
func Open(t testing.TB, g *kit.Gateway, origin string) (*Tab, error) {
	ctx, cancel := context.WithTimeout(t.Context(), kit.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, g.URL+"/v1/page", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial does
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &Tab{Conn: conn, t: t}, nil
}

// Dial is Open, and shows a ticket.
func Dial(t testing.TB, g *kit.Gateway, origin, ticket string) (*Tab, error) {
	tab, err := Open(t, g, origin)
	if err != nil {
		return nil, err
	}
	if err := tab.Send(`{"ticket":` + kit.Quote(ticket) + `}`); err != nil {
		return nil, err
	}
	hello, err := tab.Await("hello")
	tab.Next = kit.Get(hello, "ticket")
	return tab, err
}

// Join is Dial and Offer, and fails the test if either fails.
func Join(t testing.TB, g *kit.Gateway, origin, ticket, manifest, shown string) *Tab {
	t.Helper()
	tab, err := Dial(t, g, origin, ticket)
	if err != nil {
		t.Fatal(err)
	}
	tab.Offer(manifest, shown)
	return tab
}

// Send sends one frame.
func (tab *Tab) Send(frame string) error {
	return tab.Write(context.Background(), websocket.MessageText, []byte(frame))
}

// Await returns the next frame of a type, or the error that closed the socket.
func (tab *Tab) Await(kind string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), kit.Patience)
	defer cancel()
	for {
		if _, frame, err := tab.Read(ctx); err != nil || kit.Get(string(frame), "type") == kind {
			return string(frame), err
		}
	}
}

// Offer declares a manifest and the ids of records, and returns what Postern says to that.
func (tab *Tab) Offer(manifest, shown string) string {
	tab.t.Helper()
	_ = tab.Send(`{"type":"offer","serial":"1","manifest":` + manifest + `,"shown":` + shown + `}`) // Await fails too
	ready, err := tab.Await("ready")
	if err != nil {
		tab.t.Fatal(err)
	}
	return ready
}
