package kit

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"time"
)

type process struct {
	cmd   *exec.Cmd
	flags []string
	done  chan struct{}
}

var listening = regexp.MustCompile(`listening on (https?://\S+)\s`)

// Start runs `serve` with these flags, and waits until it is ready.
func (g *Gateway) Start(flags ...string) {
	g.t.Helper()
	g.Listen(flags...)
	Eventually(g.t, "the gateway is ready", func() bool {
		g.wantRunning()
		response, err := client.Get(g.URL + "/readyz")
		if err != nil {
			return false
		}
		_ = response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

// Listen is Start without waiting for every service to be tried.
func (g *Gateway) Listen(flags ...string) {
	g.t.Helper()
	address := "127.0.0.1:0"
	if g.URL != "" {
		address = must(url.Parse(g.URL))(g.t).Host
	}
	before := len(g.Log())
	cmd := g.Command(append([]string{"serve", "--listen", address}, flags...)...)
	cmd.Stdout, cmd.Stderr = &g.log, &g.log
	check(g.t, cmd.Start())
	p := &process{cmd, flags, make(chan struct{})}
	g.process = p
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	Eventually(g.t, "the gateway listens", func() bool {
		g.wantRunning()
		match := listening.FindStringSubmatch(g.Log()[before:])
		if match != nil && g.URL == "" {
			g.URL = match[1]
		}
		return match != nil
	})
	g.served = true
}

func (g *Gateway) wantRunning() {
	g.t.Helper()
	select {
	case <-g.process.done:
		g.t.Fatalf("serve ended: %s", g.process.cmd.ProcessState)
	default:
	}
}

// Stop asks the server to shut down and waits until it has.
func (g *Gateway) Stop() {
	g.t.Helper()
	if g.process.cmd.Process.Signal(os.Interrupt) != nil {
		g.Kill()
	}
	select {
	case <-g.process.done:
	case <-time.After(Patience):
		g.Kill()
		g.t.Error("serve did not stop when asked")
	}
}

// Kill ends the server as a crash would.
func (g *Gateway) Kill() {
	_ = g.process.cmd.Process.Kill()
	<-g.process.done
}

// Restart stops the server if it still runs, and starts it at the same address.
func (g *Gateway) Restart() { g.t.Helper(); g.Stop(); g.Start(g.process.flags...) }

// Peer starts a further node on the same files and store.
func (g *Gateway) Peer(flags ...string) *Gateway {
	g.t.Helper()
	peer := &Gateway{t: g.t, Dir: g.Dir, Config: g.Config, Store: g.Store, Env: slices.Clone(g.Env)}
	g.t.Cleanup(peer.finish)
	peer.Start(flags...)
	return peer
}

// PID is the server's process id.
func (g *Gateway) PID() int { return g.process.cmd.Process.Pid }

// Log is all that this node has printed, across restarts.
func (g *Gateway) Log() string { return g.log.String() }

func (g *Gateway) finish() {
	if g.process == nil {
		return
	}
	client.CloseIdleConnections()
	g.Stop()
	if g.t.Failed() {
		g.t.Logf("log of the gateway at %s:\n%s", g.URL, g.Log())
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
