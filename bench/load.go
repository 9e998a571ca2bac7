package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/internal/payload"
)

const protocol = "2025-11-25"

// turn is what one contender did in one stretch of load.
type turn struct {
	calls        int
	elapsed      time.Duration
	p50, p99     time.Duration
	cpu          time.Duration
	memory, peak int64
}

// lastID makes every call's arguments different, so that no reply fits another call.
var lastID atomic.Int64

// measure puts one case's load on a contender. In an open loop, a call's time
// runs from when it was due, so a stall counts against every call that it delays.
func measure(ctx context.Context, who contender, c benchCase, length time.Duration) (turn, error) {
	transport := pooledTransport()
	defer transport.CloseIdleConnections()
	callers := make([]*caller, c.connections)
	for i := range callers {
		callers[i] = &caller{contender: who, benchCase: c, transport: transport}
		if err := callers[i].open(ctx); err != nil {
			return turn{}, err
		}
	}
	var (
		group       errgroup.Group
		due         atomic.Int64
		times       = make([][]time.Duration, len(callers))
		spent, _, _ = who.process.usage()
		began       = time.Now()
	)
	for i, caller := range callers {
		group.Go(func() error {
			for {
				from := time.Now()
				if c.rate > 0 {
					from = began.Add(time.Duration(due.Add(1)) * time.Second / time.Duration(c.rate))
				}
				if from.Sub(began) >= length {
					return nil
				}
				time.Sleep(time.Until(from))
				if err := caller.call(ctx); err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(from))
			}
		})
	}
	if err := group.Wait(); err != nil {
		return turn{}, err
	}
	t := turn{elapsed: time.Since(began)}
	t.cpu, t.memory, t.peak = who.process.usage()
	if c.keyed && who.token != "" {
		if err := callers[0].replay(ctx); err != nil {
			return turn{}, err
		}
	}
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	t.calls, t.p50, t.p99, t.cpu = len(all), all[len(all)/2], all[len(all)*99/100], t.cpu-spent
	return t, nil
}

// caller is one connection's worth of client.
type caller struct {
	contender
	benchCase
	transport          *http.Transport
	session, key       string
	arguments, message []byte
	reply              bytes.Buffer
}

func (c *caller) open(ctx context.Context) error {
	if c.rest {
		return nil
	}
	c.message = []byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + protocol +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	header, err := c.post(ctx, "")
	if err != nil {
		return err
	}
	c.session, c.message = header.Get("Mcp-Session-Id"), []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	_, err = c.post(ctx, "")
	return err
}

// call makes one call and checks that its own arguments came back.
func (c *caller) call(ctx context.Context) error {
	id, meta := lastID.Add(1), ""
	if c.keyed {
		c.key = rand.Text()
		meta = `,"_meta":{"postern/request-key":"` + c.key + `"}`
	}
	c.arguments = fmt.Appendf(c.arguments[:0], `{"id":%d,%s}`, id, c.body)
	if c.rest {
		c.message = fmt.Appendf(c.message[:0], `{"checkpoint":"echo/%s@1","input":%s}`, c.tool, c.arguments)
	} else {
		c.message = fmt.Appendf(c.message[:0], `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, id, c.tool, c.arguments, meta)
	}
	if _, err := c.post(ctx, c.key); err != nil {
		return err
	}
	reply := c.reply.Bytes()
	if at := bytes.Index(reply, []byte(`"structuredContent":`)); at >= 0 && bytes.HasPrefix(reply[at+len(`"structuredContent":`):], c.arguments) {
		return nil
	}
	// Some gateways reorder members, respell numbers, or answer with an event stream.
	if _, data, ok := bytes.Cut(reply, []byte("data: ")); ok {
		reply = data
	}
	if !bytes.Equal(canonical(payload.Get(reply, "result", "structuredContent")), canonical(c.arguments)) {
		return fmt.Errorf("wrong reply: %.300s", reply)
	}
	return nil
}

// replay sends the last call again. Only a key that took effect gets its result: without one, it is a suspected duplicate.
func (c *caller) replay(ctx context.Context) error {
	_, err := c.post(ctx, c.key)
	if err == nil && !bytes.Contains(c.reply.Bytes(), c.arguments) {
		err = fmt.Errorf("wrong replay: %.300s", c.reply.Bytes())
	}
	return err
}

func canonical(raw []byte) []byte {
	value, _ := payload.Parse(raw) // what does not parse is null, which no arguments are
	return payload.Canonical(nil, value)
}

func (c *caller) post(ctx context.Context, key string) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.message))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Authorization": {"Bearer " + c.token}, "Mcp-Protocol-Version": {protocol},
	}
	if c.session != "" {
		request.Header.Set("Mcp-Session-Id", c.session)
	}
	if c.rest && key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	c.reply.Reset()
	if _, err = c.reply.ReadFrom(response.Body); err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %.300s", response.Status, c.reply.Bytes())
	}
	return response.Header, err
}
