package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const (
	// probeWait is how long server/discover may go unanswered before initialize is tried as well.
	probeWait = 2 * time.Second
	// stunnedWait is how long a probed child may stay silent. Some never answer again after an unknown method.
	stunnedWait = 12 * time.Second
	// httpHandshake bounds an attempt, so that a server that hung is found again soon after it returns.
	httpHandshake = 20 * time.Second
)

// server is what the handshake showed.
type server struct {
	modern       bool
	name         string
	capabilities []byte
}

func (s server) has(path ...string) bool {
	value := string(payload.Get(s.capabilities, path...))
	return value != "" && value != "false" && value != "null"
}

// faultError is a JSON-RPC error in reply to one of Postern's own requests.
type faultError struct {
	code    int
	message string
}

func (e *faultError) Error() string {
	return fmt.Sprintf("the server answered error %d: %s", e.code, e.message)
}

// quote makes a server's text fit for an error.
func (o *Options) quote(text string) string {
	text = o.Clean(text)
	if len(text) > 400 {
		text = strings.ToValidUTF8(text[:400], "") + "…"
	}
	return text
}

func (t *Target) query(ctx context.Context, l link, r *request) ([]byte, error) {
	reply, err := l.exchange(ctx, r)
	if err != nil || reply.Error == nil {
		return reply.Result, err
	}
	code, _ := strconv.Atoi(string(payload.Get(reply.Error, "code"))) // 0 if it has none
	message, _ := payload.String(payload.Get(reply.Error, "message"))
	return nil, &faultError{code, t.options.quote(message)}
}

func (t *Target) connect(ctx context.Context) (err error) {
	var l link
	if t.options.URL != nil {
		l, err = t.connectHTTP(ctx)
	} else {
		l, err = t.connectChild(ctx)
	}
	if err != nil {
		return err
	}
	t.link = l
	if t.options.Changed != nil {
		t.watch(ctx)
	}
	return nil
}

func (t *Target) connectChild(ctx context.Context) (link, error) {
	for probeFirst := true; ; probeFirst = false {
		l, err := startChild(&t.options)
		if err != nil {
			return nil, err
		}
		attempt, cancel := ctx, func() {}
		if probeFirst {
			attempt, cancel = patient(ctx, l, stunnedWait)
		}
		err = t.handshake(attempt, l, probeFirst)
		cancel()
		if err == nil {
			return l, nil
		}
		l.close()
		if !probeFirst || ctx.Err() != nil {
			return nil, fmt.Errorf("%w%s", err, l.lastWords())
		}
		// The probe may have killed or confused it, so a fresh one is greeted the older way.
	}
}

func (t *Target) connectHTTP(ctx context.Context) (link, error) {
	ctx, cancel := context.WithTimeout(ctx, httpHandshake)
	defer cancel()
	l, err := newStreamable(&t.options)
	if err != nil {
		return nil, err
	}
	if err = t.handshake(ctx, l, true); err == nil {
		return l, nil
	}
	l.close()
	if status, ok := errors.AsType[*statusError](err); !errors.Is(err, errEndpointEvent) && (!ok || !status.mayBeLegacy()) {
		return nil, err
	}
	old, oldErr := openLegacy(ctx, &t.options, l.path)
	if oldErr != nil {
		return nil, fmt.Errorf("%w; as HTTP+SSE: %w", err, oldErr)
	}
	if err = t.handshake(ctx, old, false); err != nil {
		old.close()
		return nil, err
	}
	return old, nil
}

// patient gives a server d to answer. A child's time runs only once it reads: to stop it sooner could leave a package
// half installed.
func patient(ctx context.Context, l link, d time.Duration) (context.Context, context.CancelFunc) {
	s, ok := l.(*stdio)
	if !ok {
		return context.WithTimeout(ctx, 4*d) // silence over HTTP is more often a cold start
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-s.process.Reading:
			sleep(ctx, d)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// handshake tries the newer era, then the older.
func (t *Target) handshake(ctx context.Context, l link, probeFirst bool) error {
	unanswered := true
	if probeFirst {
		probing, cancel := patient(ctx, l, probeWait)
		modern := t.probe(probing, l)
		unanswered = probing.Err() != nil
		if cancel(); modern {
			return nil
		}
	}
	err := t.initialize(ctx, l)
	// A server that has only the newer era may just have been slow to start.
	if _, refused := errors.AsType[*faultError](err); refused && unanswered && t.probe(ctx, l) {
		return nil
	}
	return err
}

func (t *Target) probe(ctx context.Context, l link) bool {
	result, _ := t.query(ctx, l, t.ask(true, "server/discover", "")) // any failure means: try the older era
	for raw := range payload.Elements(payload.Get(result, "supportedVersions")) {
		if version, _ := payload.String(raw); version == mcpwire.Modern {
			t.meet(true, result, payload.Get(result, "_meta", mcpwire.MetaServerInfo))
			return true
		}
	}
	return false
}

func (t *Target) initialize(ctx context.Context, l link) error {
	params := `"protocolVersion":"` + mcpwire.Legacy + `","capabilities":` + declared(t.options.MayAsk) + `,"clientInfo":` + clientInfo
	result, err := t.query(ctx, l, t.ask(false, "initialize", params))
	if err != nil {
		return err
	}
	version, _ := payload.String(payload.Get(result, "protocolVersion"))
	if !mcpwire.Supported(version) {
		return fmt.Errorf("the server speaks MCP version %q; Postern speaks %s", t.options.quote(version), strings.Join(mcpwire.Versions, ", "))
	}
	t.meet(false, result, payload.Get(result, "serverInfo"))
	if s, ok := l.(*streamable); ok {
		s.version = version
	}
	return l.send(ctx, mcpwire.AppendRequest(nil, nil, "notifications/initialized", nil))
}

func (t *Target) meet(modern bool, result, info []byte) {
	name, _ := payload.String(payload.Get(info, "name"))
	version, _ := payload.String(payload.Get(info, "version"))
	t.server = server{
		modern:       modern,
		name:         t.options.quote(strings.TrimSuffix(cmp.Or(name, "unnamed")+"@"+version, "@")),
		capabilities: payload.Get(result, "capabilities"),
	}
}
