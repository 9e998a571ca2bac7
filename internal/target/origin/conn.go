package origin

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/target"
)

const (
	dialTimeout = 10 * time.Second
	maxHead     = 1 << 20
	smallBody   = 8 << 10 // up to here, copying the body is cheaper than a gathered write
)

type conn struct {
	tcp      net.Conn
	stream   net.Conn // tcp, or TLS on top of it
	in       *bufio.Reader
	out      []byte
	budget   int64 // bytes that may still be read; it bounds the head of a response
	answered bool  // a byte of the current response has arrived
	since    time.Time
	quiet    func() bool // nothing is waiting to be read, not even the end of the stream
	close    func()
}

func (k *conn) Read(p []byte) (int, error) {
	if k.budget <= 0 {
		return 0, errors.New("the response's headers are too large")
	}
	n, err := k.stream.Read(p)
	k.budget -= int64(n)
	k.answered = k.answered || n > 0
	return n, err
}

func (c *Client) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	k, err := c.connect(ctx)
	if err != nil {
		return nil, target.NotSent(fmt.Errorf("cannot connect: %w", explain(ctx, c.unadmitted(err))))
	}
	return k, nil
}

func (c *Client) connect(ctx context.Context) (*conn, error) {
	server, err := httpguts.PunycodeHostPort(address(c.base))
	if err != nil {
		return nil, errors.New("the host name is not valid")
	}
	first := server
	var proxy *url.URL
	if c.tls != nil { // plain HTTP would show its credentials to the proxy
		if proxy, err = http.ProxyFromEnvironment(&http.Request{URL: c.base}); err != nil || proxy != nil && proxy.Scheme != "http" {
			return nil, errors.New("HTTPS_PROXY must be an http:// URL")
		} else if proxy != nil {
			first = address(proxy)
		}
	}
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", first)
	if err != nil {
		return nil, err
	}
	// Closing the socket itself never blocks, as the farewell of TLS can.
	k := &conn{tcp: tcp, stream: tcp, budget: maxHead, quiet: watcher(tcp), close: func() { _ = tcp.Close() }}
	k.in = bufio.NewReader(k)
	if proxy != nil {
		err = k.tunnel(ctx, server, proxy)
	}
	if err == nil && c.tls != nil {
		secure := tls.Client(tcp, c.tls)
		k.stream, err = secure, secure.HandshakeContext(ctx)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *conn) tunnel(ctx context.Context, server string, proxy *url.URL) error {
	defer context.AfterFunc(ctx, k.close)()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: server}, Host: server, Header: http.Header{}}
	if proxy.User != nil {
		request.Header.Set("Proxy-Authorization", basic(proxy.User))
	}
	if err := request.Write(k.tcp); err != nil {
		return err
	}
	response, err := http.ReadResponse(k.in, request) //nolint:bodyclose // what follows is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy in HTTPS_PROXY answered HTTP %d", response.StatusCode)
	}
	return err
}

// exchange writes r once on k and reads the head of the response. On an error, k is closed.
func (c *Client) exchange(ctx context.Context, k *conn, r *Request) (*Response, error) {
	k.budget, k.answered = maxHead, false
	head, err := c.appendHead(k.out[:0], r)
	if err != nil {
		k.close()
		return nil, target.NotSent(err)
	}
	response := &Response{ctx: ctx, client: c, conn: k, stop: context.AfterFunc(ctx, k.close)}
	sent, failure := k.write(head, r.Body)
	if failure != nil && sent == 0 {
		response.Close()
		return nil, target.NotSent(explain(ctx, failure))
	}
	// After a failed write there may still be an answer, such as 413, from a server that stopped reading.
	var asked *http.Request
	if r.Method == http.MethodHead {
		asked = &http.Request{Method: r.Method}
	}
	for {
		parsed, err := http.ReadResponse(k.in, asked) //nolint:bodyclose // Response.Close closes or keeps the connection
		if err != nil {
			response.Close()
			return nil, fmt.Errorf("no answer: %w", explain(ctx, err))
		}
		if parsed.StatusCode >= 200 {
			k.budget = math.MaxInt64
			response.adopt(parsed, failure == nil)
			return response, nil
		}
	}
}

func (k *conn) write(head, body []byte) (int64, error) {
	if len(body) > smallBody {
		k.out = head
		parts := net.Buffers{head, body}
		return parts.WriteTo(k.stream)
	}
	k.out = append(head, body...)
	n, err := k.stream.Write(k.out)
	return int64(n), err
}

// explain keeps the cause of a network error and drops the address, which may be part of a credential.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New(dns.Err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection")
	}
	return err
}
