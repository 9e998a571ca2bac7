package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/time/rate"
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
	dialer := net.Dialer{Control: refusePrivate}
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

var errPrivate = errors.New("it is at a private address")

// refusePrivate sees the very address that is dialled, so a name cannot resolve one way for the check and another after it.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	if peer, err := netip.ParseAddrPort(address); err != nil || !isPublic(peer.Addr()) {
		return errPrivate
	}
	return nil
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// special are the ranges that netip takes for public: shared, reserved, and those that wrap an IPv4 address.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), netip.MustParsePrefix("2002::/16"),
	}
)

func isPublic(a netip.Addr) bool {
	a = a.Unmap()
	return a.IsGlobalUnicast() && !a.IsPrivate() && (a.Is4() || globalIPv6.Contains(a)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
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
