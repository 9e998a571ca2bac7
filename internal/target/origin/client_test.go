package origin

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/target"
)

type fixture struct {
	*httptest.Server
	client          *Client
	requests, dials atomic.Int64
}

func serve(t testing.TB, secure bool, handle http.HandlerFunc) *fixture {
	f := &fixture{}
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		handle(w, r)
	}))
	f.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.dials.Add(1)
		}
	}
	if secure {
		f.StartTLS()
	} else {
		f.Start()
	}
	t.Cleanup(f.Close)
	base, _ := url.Parse(f.URL)
	f.client, _ = New(base, nil)
	if secure {
		f.client.tls.RootCAs = x509.NewCertPool()
		f.client.tls.RootCAs.AddCert(f.Certificate())
	}
	t.Cleanup(f.client.Close)
	return f
}

func (f *fixture) do(r Request) (string, error) {
	r.Method = http.MethodPost
	response, err := f.client.Do(context.Background(), &r)
	if err != nil {
		return "", err
	}
	defer response.Close()
	body, err := response.ReadAll(1 << 20)
	return string(body), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch r.URL.Path {
	case "/drop":
		panic(http.ErrAbortHandler)
	case "/moved":
		http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
	case "/hints":
		w.WriteHeader(http.StatusEarlyHints)
	}
	_, _ = w.Write(body)
}

func TestConnectionsAreReused(t *testing.T) {
	for _, secure := range []bool{false, true} {
		f := serve(t, secure, echo)
		for _, body := range []string{"small", strings.Repeat("large", 50_000), ""} {
			if got, err := f.do(Request{Path: "/hints", Body: []byte(body), Repeatable: true}); got != body || err != nil {
				t.Fatalf("got %d bytes, %v", len(got), err)
			}
		}
		if n := f.dials.Load(); n != 1 {
			t.Errorf("%d connections for three requests", n)
		}
	}
}

func TestWriteArrivesOnce(t *testing.T) {
	f := serve(t, false, echo)
	_, _ = f.do(Request{Path: "/"})
	if _, err := f.do(Request{Path: "/drop", Header: []string{"Idempotency-Key", "k"}}); err == nil || errors.Is(err, target.ErrNotSent) {
		t.Errorf("a dropped write gave %v, want an unknown outcome", err)
	}
	_, _ = f.do(Request{Path: "/moved"})
	if n := f.requests.Load(); n != 3 {
		t.Errorf("the server saw %d requests, want 3", n)
	}
}

func TestClosedIdleConnectionIsNoticedBeforeSending(t *testing.T) {
	for _, continuous := range []bool{false, true} {
		f := serve(t, true, echo)
		_, _ = f.do(Request{Path: "/"})
		f.CloseClientConnections()
		for f.client.idle[0].quiet() {
			time.Sleep(time.Millisecond)
		}
		_, err := f.do(Request{Path: "/", Continuous: continuous})
		if stale := errors.Is(err, target.ErrStale) && f.requests.Load() == 1; continuous && !stale || !continuous && err != nil {
			t.Errorf("continuous %v: %v", continuous, err)
		}
	}
}

func TestWriteAvoidsAConnectionThatMayBeAboutToClose(t *testing.T) {
	f := serve(t, false, echo)
	_, _ = f.do(Request{Path: "/"})
	f.client.idle[0].since = time.Now().Add(-time.Second)
	if _, err := f.do(Request{Path: "/"}); err != nil || f.dials.Load() != 2 {
		t.Fatalf("%v after %d connections", err, f.dials.Load())
	}
}

func TestNothingIsSent(t *testing.T) {
	f := serve(t, true, echo)
	requests := []Request{{Path: "/a b"}, {Path: "/", Header: []string{"A", "b\r\nC: d"}}, {Path: "/"}}
	for i, r := range requests {
		if i == len(requests)-1 {
			base, _ := url.Parse(f.URL)
			f.client, _ = New(base, nil) // does not trust the certificate
		}
		if _, err := f.do(r); !errors.Is(err, target.ErrNotSent) || f.requests.Load() != 0 {
			t.Errorf("%+v: %v", r, err)
		}
	}
}

func BenchmarkExchange(b *testing.B) {
	f := serve(b, false, echo)
	body := bytes.Repeat([]byte("x"), 200)
	b.Run("origin", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			if _, err := f.do(Request{Path: "/", Body: body}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("net-http", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			response, err := f.Client().Post(f.URL, "", bytes.NewReader(body))
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
	})
}
