package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/internet"
)

const (
	maxDocument  = 16 << 10
	fetchTimeout = 5 * time.Second
)

// documents fetches client ID metadata documents. A stranger chooses the
// address, so where to, how much, how long and how often are all bounded.
type documents struct {
	http    *http.Client
	known   *expirable.LRU[string, metadata]
	fetches *rate.Limiter
}

func newDocuments() *documents {
	dialer := net.Dialer{Control: internet.Only}
	return &documents{
		known: expirable.NewLRU[string, metadata](1000, nil, 5*time.Minute), fetches: rate.NewLimiter(5, 50),
		http: &http.Client{
			// No proxy: it would dial for Postern, unguarded.
			Transport:     &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 32 << 10},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       fetchTimeout,
		},
	}
}

func (d *documents) get(ctx context.Context, id string) (metadata, error) {
	if m, ok := d.known.Get(id); ok {
		return m, nil
	}
	m, err := d.fetch(ctx, id)
	if err != nil {
		return m, fmt.Errorf("the client's metadata document cannot be used: %w", err)
	}
	d.known.Add(id, m)
	return m, nil
}

func (d *documents) fetch(ctx context.Context, id string) (m metadata, err error) {
	if u, err := url.Parse(id); err != nil || len(id) > 2048 || u.User != nil || strings.Contains(id, "#") ||
		len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return m, errors.New("its address needs a plain path, and neither credentials nor a fragment")
	}
	if !d.fetches.Allow() {
		return m, errors.New("too many are being asked for; try again shortly")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return m, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := d.http.Do(request)
	if err != nil { // one answer for all, or it would tell which inner names exist
		return m, errors.New("it did not come from a public address, over valid TLS, within 5 seconds")
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocument+1))
	switch {
	case response.StatusCode != http.StatusOK:
		return m, fmt.Errorf("its server answered with status %d", response.StatusCode)
	case err != nil || len(body) > maxDocument || json.Unmarshal(body, &m) != nil:
		return m, errors.New("it is not a JSON object of at most 16 KiB")
	case m.ID != id:
		return m, errors.New("its client_id is not its own address")
	}
	err = m.check()
	return m, err
}
