// Package origin sends HTTP requests to one scheme, host and port. It exists because net/http's client may replay a
// request and follows redirects, and neither may happen to a write. An exchange runs on the caller's goroutine, over
// pooled HTTP/1.1 connections, and responses are parsed by net/http.
package origin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/target"
)

const (
	maxIdle = 256
	// A server may close an idle connection just as a request leaves on it, and nobody could then say whether the
	// request arrived. Servers wait a second at the very least, so a write takes only a connection younger than that.
	writeIdle = 750 * time.Millisecond
	readIdle  = 5 * time.Minute
)

// Client sends requests to one origin. It is safe for concurrent use.
type Client struct {
	base  *url.URL
	fixed []byte       // header lines of every request
	tls   *tls.Config  // nil for plain HTTP
	usual atomic.Int64 // size of the last body of undeclared length, as a guess at the next

	credential target.Credential

	mu     sync.Mutex
	idle   []*conn // oldest first
	closed bool
}

// Request is one HTTP request.
type Request struct {
	Method string
	Path   string   // escaped, with any query
	Header []string // names and values in turn
	Body   []byte
	// Repeatable allows one more attempt if a reused connection breaks before any answer. Never set it on a write.
	Repeatable bool
	// Continuous refuses with target.ErrStale if the server has dropped its connections, as a restart would.
	Continuous bool
	// Call is the call that causes the request, if any. Its assertion and credential are sent along.
	Call *target.Request

	authorization string
}

// New returns a client for base's origin that adds header to every request. Its errors quote no value.
func New(base *url.URL, header map[string]string) (*Client, error) {
	c := &Client{base: base}
	if base.Scheme == "https" {
		c.tls = &tls.Config{ServerName: base.Hostname(), NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	} else if base.Scheme != "http" || base.Host == "" {
		return nil, errors.New("the URL must start with https:// or http://")
	}
	host, _ := httpguts.PunycodeHostPort(base.Host) // a bad name fails when it is dialled
	all := map[string]string{"Host": host, "User-Agent": "postern", "Accept-Encoding": "gzip"}
	if base.User != nil {
		all["Authorization"] = basic(base.User)
	}
	for name, value := range header {
		name = http.CanonicalHeaderKey(name)
		if slices.Contains([]string{"Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Expect"}, name) {
			return nil, fmt.Errorf("the header %s cannot be configured", name)
		}
		all[name] = strings.TrimSpace(value)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var err error
		if c.fixed, err = appendHeader(c.fixed, name, all[name]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

func appendHeader(dst []byte, name, value string) ([]byte, error) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
	}
	return append(append(append(append(dst, name...), ": "...), value...), "\r\n"...), nil
}

func address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

// Resolve gives the path that reference names, seen from the path from. It is false for another origin, which must
// not get this one's credentials.
func (c *Client) Resolve(from, reference string) (string, bool) {
	here, err := c.base.Parse(from)
	if err != nil {
		return "", false
	}
	there, err := here.Parse(reference)
	if err != nil || there.Scheme != c.base.Scheme || address(there) != address(c.base) {
		return "", false
	}
	return there.RequestURI(), true
}

func (c *Client) send(ctx context.Context, r *Request) (*Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, target.NotSent(err)
	}
	reused, dropped := c.take(r.Repeatable)
	if dropped && r.Continuous {
		return nil, target.NotSent(target.ErrStale)
	}
	var first error
	if reused != nil {
		response, err := c.exchange(ctx, reused, r)
		if err == nil || !errors.Is(err, target.ErrNotSent) && (!r.Repeatable || reused.answered) || ctx.Err() != nil {
			return response, err
		}
		first = err
	}
	fresh, err := c.dial(ctx)
	var response *Response
	if err == nil {
		response, err = c.exchange(ctx, fresh, r)
	}
	if errors.Is(err, target.ErrNotSent) && first != nil && !errors.Is(first, target.ErrNotSent) {
		return nil, first // that attempt may have arrived
	}
	return response, err
}

func (c *Client) appendHead(dst []byte, r *Request) ([]byte, error) {
	if !httpguts.ValidHeaderFieldName(r.Method) || !strings.HasPrefix(r.Path, "/") || strings.ContainsFunc(r.Path, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return nil, errors.New("the method or path has a character that HTTP does not allow")
	}
	dst = append(append(append(append(dst, r.Method...), ' '), r.Path...), " HTTP/1.1\r\n"...)
	dst, err := r.appendProof(append(dst, c.fixed...))
	if err != nil {
		return nil, err
	}
	for i := 0; i+1 < len(r.Header); i += 2 {
		if dst, err = appendHeader(dst, r.Header[i], r.Header[i+1]); err != nil {
			return nil, err
		}
	}
	if len(r.Body) > 0 || r.Method != http.MethodGet && r.Method != http.MethodHead {
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), int64(len(r.Body)), 10), "\r\n"...)
	}
	return append(dst, "\r\n"...), nil
}

// take returns the newest idle connection if it is fit for the request. Dropped means that the server has closed it.
func (c *Client) take(repeatable bool) (fit *conn, dropped bool) {
	c.mu.Lock()
	if len(c.idle) == 0 {
		c.mu.Unlock()
		return nil, false
	}
	fit = c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	c.mu.Unlock()
	dropped = !fit.quiet()
	if age := time.Since(fit.since); !dropped && (age < writeIdle || repeatable && age < readIdle) {
		return fit, false
	}
	fit.close()
	c.dropIdle(fit.since)
	return nil, dropped
}

// dropIdle closes the connections that have been idle since before t.
func (c *Client) dropIdle(t time.Time) {
	c.mu.Lock()
	n := 0
	for n < len(c.idle) && !c.idle[n].since.After(t) {
		n++
	}
	old := slices.Clone(c.idle[:n])
	c.idle = slices.Delete(c.idle, 0, n)
	c.mu.Unlock()
	for _, k := range old {
		k.close()
	}
}

func (c *Client) put(k *conn) {
	c.mu.Lock()
	now := time.Now()
	k.since = now
	keep := !c.closed && len(c.idle) < maxIdle
	if keep {
		c.idle = append(c.idle, k)
	}
	aged := keep && now.Sub(c.idle[0].since) > readIdle
	c.mu.Unlock()
	if !keep {
		k.close()
	} else if aged {
		c.dropIdle(now.Add(-readIdle))
	}
}

// Close closes the idle connections, and each of the others when its exchange ends.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.dropIdle(time.Now())
}
