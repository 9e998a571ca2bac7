package kit

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
)

// HTTP returns the value of a service's `mcp` key that reaches the target over Streamable HTTP.
func (s *Target) HTTP() string { return `{url: ` + Quote(s.URL()) + `}` }

// URL is the target's Streamable HTTP endpoint.
func (s *Target) URL() string { return s.url() }

// Stdio returns the value of a service's `mcp` key that reaches the target as a stdio child.
func (s *Target) Stdio() string {
	command, arg := s.Child()
	return `{command: ` + Quote(command) + `, args: [` + Quote(arg) + `]}`
}

// Child returns the command and first argument of that child. Further arguments are ignored.
func (s *Target) Child() (command, arg string) {
	return must(os.Executable())(s.t), relayFlag + s.relay()
}

func (s *Target) listenHTTP() string {
	server := httptest.NewUnstartedServer(s)
	server.Config.BaseContext = func(net.Listener) context.Context { return s.t.Context() }
	server.Start()
	s.t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

// ServeHTTP lets a test put the target behind a handler of its own.
func (s *Target) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event := func(message string) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: "+message+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	switch r.Method {
	case http.MethodGet:
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		defer s.subscribe(event)()
		<-r.Context().Done()
	case http.MethodPost:
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		sent := false
		send := func(message string) {
			if sent || Raw(message, "method") != "" {
				event(message)
			} else {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, message)
			}
			sent = true
		}
		if !s.answer(string(body), &Call{Header: r.Header, Context: r.Context(), send: send}) {
			panic(http.ErrAbortHandler)
		}
		if !sent {
			w.WriteHeader(http.StatusAccepted)
		}
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

const relayFlag = "-kit.relay="

// The stdio child is the test binary again, which only copies bytes to and from the test that holds the handlers.
func init() {
	if len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], relayFlag) {
		return
	}
	conn, err := net.Dial("tcp", strings.TrimPrefix(os.Args[1], relayFlag))
	if err != nil {
		os.Exit(1)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		os.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, conn)
	os.Exit(1)
}

func (s *Target) listenRelay() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(s.t)
	s.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serveChild(conn)
		}
	}()
	return listener.Addr().String()
}

func (s *Target) serveChild(conn net.Conn) {
	ctx, hangup := context.WithCancel(s.t.Context())
	defer hangup()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	send := func(message string) { _, _ = io.WriteString(conn, message+"\n") }
	defer s.subscribe(send)()
	for lines := bufio.NewReader(conn); ; {
		message, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		go func() {
			if !s.answer(message, &Call{Context: ctx, send: send}) {
				hangup()
			}
		}()
	}
}
