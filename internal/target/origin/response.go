package origin

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/target"
)

// Response is the answer to a request. Reading it gives the body, decompressed.
type Response struct {
	Status int
	Header http.Header

	ctx      context.Context
	client   *Client
	conn     *conn // nil once closed
	stop     func() bool
	raw      body
	encoding string
	unzipped *gzip.Reader
	length   int64
	reusable bool
}

// body notes when the end has been read, since only then can the connection be used again.
type body struct {
	io.Reader
	ended bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.ended = err == io.EOF
	return n, err
}

func (r *Response) adopt(parsed *http.Response, sentWhole bool) {
	r.Status, r.Header, r.length = parsed.StatusCode, parsed.Header, parsed.ContentLength
	r.raw = body{Reader: parsed.Body, ended: parsed.Body == http.NoBody}
	r.reusable = sentWhole && !parsed.Close
	if !r.raw.ended {
		r.encoding = strings.ToLower(r.Header.Get("Content-Encoding"))
	}
}

func (r *Response) Read(p []byte) (n int, err error) {
	switch r.encoding {
	case "", "identity":
		n, err = r.raw.Read(p)
	case "gzip", "x-gzip":
		if r.unzipped == nil {
			if r.unzipped, err = gzip.NewReader(&r.raw); err != nil {
				break
			}
		}
		n, err = r.unzipped.Read(p)
	default:
		err = fmt.Errorf("the server used the encoding %q, which was not offered", r.encoding)
	}
	if err != nil && err != io.EOF {
		err = explain(r.ctx, err)
	}
	return n, err
}

// ReadAll reads the whole body, or fails with target.ErrTooLarge as soon as it is known to be over limit.
func (r *Response) ReadAll(limit int) ([]byte, error) {
	if r.length > int64(limit) {
		return nil, target.ErrTooLarge
	}
	size := int(r.length) + 1
	if r.length < 0 {
		size = max(512, min(int(r.client.usual.Load()), 1<<20))
	}
	all := make([]byte, 0, size)
	for {
		n, err := r.Read(all[len(all):cap(all)])
		all = all[:len(all)+n]
		switch {
		case len(all) > limit:
			return nil, target.ErrTooLarge
		case err == io.EOF:
			if r.length < 0 {
				r.client.usual.Store(int64(len(all) + 512))
			}
			return all, nil
		case err != nil:
			return nil, err
		case len(all) == cap(all):
			all = slices.Grow(all, min(max(len(all), 512), limit+1-len(all)))
		}
	}
}

// Close keeps the connection if the body was read to its end, and otherwise closes it.
func (r *Response) Close() {
	k := r.conn
	if k == nil {
		return
	}
	r.conn = nil
	if r.stop() && r.raw.ended && r.reusable && k.in.Buffered() == 0 {
		r.client.put(k)
	} else {
		k.close()
	}
}

// Finish is Close for a body whose end is about to arrive, such as an event stream after its last event.
// It keeps the connection without making the caller wait.
func (r *Response) Finish() {
	if r.conn == nil || r.raw.ended || !r.reusable || !r.stop() {
		r.Close()
		return
	}
	r.stop = time.AfterFunc(time.Second, r.conn.close).Stop
	go func() {
		_, _ = io.CopyN(io.Discard, &r.raw, 64<<10) // on an error, Close drops the connection
		r.Close()
	}()
}
