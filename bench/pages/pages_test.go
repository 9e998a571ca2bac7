// Package pages measures calls to live pages through the binary: go test -bench . ./pages
package pages

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/e2e/kit/tab"
)

const manifest = `{"records": {"notes": {"id": "show", "text": "show"}}, "capabilities": [
	{"name": "get", "description": "Reads a note.", "effect": "read", "record": "notes/{id}", "output": {"text": "show"}},
	{"name": "put", "description": "Writes a note.", "effect": "write", "record": "notes/{id}", "output": {"text": "show"}}]}`

func serve(b *testing.B, origins []string) (*kit.Gateway, *kit.Agent) {
	g := kit.New(b, kit.AllowAll+`services: {app: {page: {manifest: manifest.json, origins: ["`+strings.Join(origins, `", "`)+`"]}}}`)
	kit.WriteFile(b, filepath.Join(g.Dir, "manifest.json"), manifest)
	g.Pin()
	g.Start()
	return g, g.Agent("me", "bench")
}

// BenchmarkCall times whole calls to a handler that takes no time, in Chromium, so all of it is what Postern and its library add.
func BenchmarkCall(b *testing.B) {
	chromium, mux := browser.Start(b), http.NewServeMux()
	site := httptest.NewServer(mux)
	defer site.Close()
	g, agent := serve(b, []string{site.URL})
	page := g.Must("tag", g.URL) + `<button onclick="postern.connect()">Connect</button><script type="module">
		const manifest = ` + manifest + `;
		postern.declare(manifest);
		postern.show({records: {notes: Array.from({length: 100}, (_, id) => ({id, text: "A note"}))}});
		for (const capability of manifest.capabilities) postern.offer(capability, () => ({text: "A note"}));</script>`
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>"+page) })
	chromium.Enrol(g, "me")
	chromium.Open(site.URL)
	window := chromium.Popup(func() { chromium.Click("button") })
	window.Borrow(chromium)
	window.Click("#connect button:enabled")
	chromium.Until(`postern.status.state === "connected"`)

	relayed, n := g.Peer().With(agent.Token), 0
	for _, c := range []struct {
		name, tool string
		agent      *kit.Agent
	}{{"read", "app_get", agent}, {"write", "app_put", agent}, {"read from another node", "app_get", relayed}} {
		b.Run(c.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				n++
				began := time.Now()
				reply := c.agent.Call(c.tool, fmt.Sprintf(`{"id":7,"n":%d}`, n))
				if times = append(times, time.Since(began)); !strings.Contains(reply.Body, "A note") {
					b.Fatal(reply.Body, reply.Err)
				}
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}

// BenchmarkIdlePages reports the peak resident memory of a node that has taken in 5,000 pages.
func BenchmarkIdlePages(b *testing.B) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		b.Skip("memory is read from /proc")
	}
	const sites, tabsEach, together = 200, 25, 20
	origins := make([]string, sites) // only names: nothing dials them
	for i := range origins {
		origins[i] = fmt.Sprintf("https://app%d.example", i)
	}
	for b.Loop() {
		g, agent := serve(b, origins)
		me, delegation := tab.Enrol(b, g, "me"), tab.Delegation(g, "me")
		for _, origin := range origins {
			me.Connect(origin, delegation, "write").Want(http.StatusOK, "")
		}
		var group sync.WaitGroup
		for some := range slices.Chunk(origins, sites/together) {
			group.Go(func() {
				for _, origin := range slices.Repeat(some, tabsEach) {
					joined := tab.Join(b, g, origin, me.Rejoin(origin), manifest, `{"notes":["7"]}`)
					joined.CloseRead(b.Context()) // answers pings
				}
			})
		}
		group.Wait()
		if sockets, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.PID())); len(sockets) < sites*tabsEach || !slices.Contains(agent.Tools(), "app_get") {
			b.Fatalf("the node holds only %d sockets", len(sockets))
		}
		_, peak, _ := strings.Cut(kit.ReadFile(b, fmt.Sprintf("/proc/%d/status", g.PID())), "VmHWM:")
		kilobytes, _ := strconv.ParseFloat(strings.Fields(peak)[0], 64) // it is digits
		b.ReportMetric(kilobytes*1024/1e6, "peak-MB")
	}
}
