package mcp

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/target"
)

func TestOfficialServers(t *testing.T) {
	one := func() func(*http.Request) *sdk.Server {
		server := official()
		return func(*http.Request) *sdk.Server { return server }
	}
	redirected := http.NewServeMux()
	redirected.Handle("/mcp/", sdk.NewStreamableHTTPHandler(one(), nil))
	for name, server := range map[string]struct {
		options Options
		modern  bool
	}{
		"stdio":      {overStdio(t, "modern"), true},
		"stateless":  {overHTTP(t, sdk.NewStreamableHTTPHandler(one(), &sdk.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})), true},
		"sessions":   {overHTTP(t, sdk.NewStreamableHTTPHandler(one(), nil)), false},
		"resumable":  {overHTTP(t, sdk.NewStreamableHTTPHandler(one(), &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)})), false},
		"redirected": {overHTTP(t, redirected), false},
		"HTTP+SSE":   {overHTTP(t, sdk.NewSSEHandler(one(), nil)), false},
	} {
		t.Run(name, func(t *testing.T) {
			c := mustDial(t, server.options)
			if len(c.offer.Checkpoints) != 4 || c.offer.Instance != "official@1" || c.server.modern != server.modern {
				t.Fatalf("modern %v, offer %+v", c.server.modern, c.offer)
			}

			echo := c.write("echo", "{\"region\":\" Zürich\",\"n\":9007199254740993}")
			echo.Traceparent = "00-1-2-01"
			result, err := c.Call(c.ctx, echo)
			if want := `{"content":[{"type":"text","text":"00-1-2-01 {\"region\":\" Zürich\",\"n\":9007199254740993}"}]}`; string(result.Body) != want || err != nil {
				t.Fatalf("got %s, %v", result.Body, err)
			}
			if result, err := c.Call(c.ctx, c.write("absent", "{\n}")); !result.Fault || err != nil {
				t.Errorf("an unknown tool gave %s, %v", result.Body, err)
			}

			// The tool never ends by itself, so its progress cannot have waited for the result.
			ctx, cancel := context.WithCancel(c.ctx)
			defer cancel()
			wait, progress := c.write("wait", "{}"), ""
			wait.Progress = func(params []byte) { progress = string(params); cancel() }
			if _, err := c.Call(ctx, wait); !errors.Is(err, context.Canceled) || errors.Is(err, target.ErrNotSent) || progress != `{"progress":1}` {
				t.Fatalf("progress %s, error %v", progress, err)
			}
			if body, err := c.call("joined"); !strings.Contains(body, "cancelled") {
				t.Fatalf("the server did not see the cancellation: %v", err)
			}

			for len(c.changes) > 0 {
				<-c.changes
			}
			_, _ = c.call("grow")
			select {
			case <-c.changes:
			case <-c.ctx.Done():
				t.Fatal("no change notice")
			}
		})
	}
}

func TestOlderChildIsFoundWhateverItMakesOfTheProbe(t *testing.T) {
	for _, kind := range []string{"ignores", "rejects", "dies"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := mustDial(t, overStdio(t, kind))
			if len(c.offer.Checkpoints) != 1 || len(c.offer.Skipped) != 2 {
				t.Fatalf("want one tool, and the ambiguous and the nameless one skipped: %+v", c.offer)
			}
		})
	}
}

func TestSlowStartIsNotTakenForSilence(t *testing.T) {
	t.Parallel()
	// Were the child's time running from its start, it would be greeted in the older era.
	if c := mustDial(t, overStdio(t, "slow")); !c.server.modern && runtime.GOOS != "windows" {
		t.Fatal("fell back to the older era")
	}
}

func TestFailedStartShowsStandardError(t *testing.T) {
	_, err := dial(t, overStdio(t, "broken"))
	if text := fmt.Sprint(err); !strings.Contains(text, "left-pad") || !strings.Contains(text, "exit status 3") {
		t.Fatal(text)
	}
}

func TestOneBadReplyFailsOneCall(t *testing.T) {
	c := mustDial(t, overStdio(t, "rejects"))
	for _, step := range [][2]string{
		{"huge", target.ErrTooLarge.Error()}, {"malformed", "not valid JSON"}, {"long", `xxx"}`}, {"ok", `{"content":[]}`},
		{"ping", `"id":"p","result":{}`}, {"sample", "-32601"}, {"last", `{"content":[]}`},
	} {
		if body, err := c.call(step[0]); !strings.Contains(fmt.Sprint(body, err), step[1]) {
			t.Fatalf("%s: got %.100s, %v", step[0], body, err)
		}
	}
	<-c.changes
	if _, err := c.call("ok"); !errors.Is(err, target.ErrNotSent) {
		t.Fatalf("a call to a child that has ended gave %v", err)
	}
}

func TestAllThatHTTPAllows(t *testing.T) {
	const result = `{"z":9007199254740993,"content":[]}`
	stream := func(w http.ResponseWriter, text string) {
		w.Header().Set("Content-Type", "Text/Event-Stream; charset=utf-8")
		fmt.Fprint(w, text)
		_ = http.NewResponseController(w).Flush()
	}
	pending := make(chan []byte, 1)
	for name, handle := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"gzip and a byte-order mark": func(w http.ResponseWriter, _ *http.Request, id []byte) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, "\xef\xbb\xbf"+reply(id, result))
			_ = zipped.Close()
		},
		"a batch": func(w http.ResponseWriter, _ *http.Request, id []byte) {
			fmt.Fprintf(w, `[{"jsonrpc":"2.0","method":"notifications/message"},%s,%s]`, reply([]byte("999"), "{}"), reply(id, result))
		},
		"a stream that stays open": func(w http.ResponseWriter, r *http.Request, id []byte) {
			stream(w, ": hello\r\rdata:\r\revent: other\rdata: x\r\rdata: junk\r\rdata:"+strings.Replace(reply(id, result), ",", ",\rdata: ", 1)+"\r\r")
			<-r.Context().Done()
		},
		"a resumed stream": func(w http.ResponseWriter, r *http.Request, id []byte) {
			if r.Header.Get("Last-Event-ID") == "e1" {
				stream(w, "data: "+reply(<-pending, result)+"\n\n")
			} else if id != nil {
				pending <- id
				stream(w, "id: e1\nretry: 1\ndata:\n\n")
				panic(http.ErrAbortHandler)
			}
		},
		"202 and a reply on the other stream": func(w http.ResponseWriter, _ *http.Request, id []byte) {
			if id != nil {
				w.WriteHeader(http.StatusAccepted)
				pending <- id
				return
			}
			stream(w, "")
			stream(w, "data: "+reply(<-pending, result)+"\n\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			var posts, gets atomic.Int64
			c := mustDial(t, overHTTP(t, scripted(func(w http.ResponseWriter, r *http.Request, id []byte) {
				if id != nil {
					posts.Add(1)
				} else if gets.Add(1) > 1 && r.Header.Get("Last-Event-ID") == "" {
					return
				}
				handle(w, r, id)
			})))
			if body, err := c.call("a"); body != result || posts.Load() != 1 {
				t.Fatalf("after %d posts got %s, %v", posts.Load(), body, err)
			}
		})
	}
}

func TestStatusSaysWhetherTheCallMayHaveRun(t *testing.T) {
	for status, want := range map[int]error{307: nil, 308: nil, 500: nil, 502: nil, 204: nil, 400: target.ErrTurnedAway, 401: target.ErrTurnedAway, 429: target.ErrTurnedAway, 404: target.ErrStale} {
		var posts atomic.Int64
		c := mustDial(t, overHTTP(t, scripted(func(w http.ResponseWriter, _ *http.Request, id []byte) {
			if id != nil {
				posts.Add(1)
				w.Header().Set("Location", "/mcp")
				w.WriteHeader(status)
			}
		})))
		_, err := c.call("a")
		if err == nil || errors.Is(err, target.ErrNotSent) != (want != nil) || want != nil && !errors.Is(err, want) || posts.Load() != 1 {
			t.Errorf("%d: %v after %d posts", status, err, posts.Load())
		}
	}
}

func TestRefusedStreamIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	var gets atomic.Int64
	mustDial(t, overHTTP(t, scripted(func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		gets.Add(1)
		w.WriteHeader(http.StatusMethodNotAllowed)
	})))
	time.Sleep(time.Second) // room for two retries
	if n := gets.Load(); n > 1 {
		t.Fatalf("%d GET requests", n)
	}
}

func BenchmarkCall(b *testing.B) {
	for _, size := range []int{200, 64 << 10} {
		input := `{"text":"` + strings.Repeat("x", size) + `"}`
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := mustDial(b, overHTTP(b, scripted(func(w http.ResponseWriter, _ *http.Request, id []byte) { fmt.Fprint(w, reply(id, input)) })))
			r := c.write("a", input)
			for b.ReportAllocs(); b.Loop(); {
				if _, err := c.Call(c.ctx, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
