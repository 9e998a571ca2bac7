package protocol

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// cannotCross holds, by the client's era, the scenarios that fail with a fixture of the other. docs/mcp.md says why.
var cannotCross = map[string][]string{
	kit.OldEra: {"elicitation-sep1034-defaults", "elicitation-sep1330-enums", "tools-call-elicitation", "tools-call-sampling"},
	kit.NewEra: {"input-required-result-basic-elicitation", "input-required-result-multiple-input-requests", "server-stateless"},
}

// The official suite, with the Go SDK's fixture behind Postern.
func TestConformance(t *testing.T) {
	node := kit.Node(t)
	fixture := filepath.Join(t.TempDir(), "fixture.exe")
	kit.Run(t, exec.Command("go", "build", "-o", fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")).OK()
	for _, client := range kit.Eras {
		for _, server := range kit.Eras {
			t.Run("client "+client+" fixture "+server, func(t *testing.T) {
				t.Parallel()
				address := listen(t, func(address string) *exec.Cmd {
					return exec.Command(fixture, "-http", address, fmt.Sprint("-stateless=", server == kit.NewEra))
				})
				g := kit.Serve(t, kit.AllowAll+`services:
  fixture:
    mcp: {url: "http://`+address+`"}
    prefix: ""
    may_ask: [elicitation, sampling, roots]
    checkpoints: {"test_*": {effect: write, repeatable: true}, json_schema_2020_12_tool: {effect: read}}
`)
				results := t.TempDir()
				out := kit.Run(t, exec.Command(node.Path, node.Script("conformance"), "server",
					"--url", withToken(t, g), "--requirements", client, "--output-dir", results))
				var want []string
				if client != server {
					want = cannotCross[client]
				}
				failed := failures(t, filepath.Join(filepath.Dir(node.Script("conformance")), "..", "requirements", client+".yaml"), results)
				if got := slices.Sorted(maps.Keys(failed)); !slices.Equal(got, want) {
					t.Errorf("failing: %q\nwant: %q\n%s", got, want, strings.Join(slices.Collect(maps.Values(failed)), ""))
				}
				if want == nil && out.Status != 0 {
					t.Errorf("the suite ended with status %d", out.Status)
				}
			})
		}
	}
}

// failures reads the checks of every required scenario, and returns the messages of those that failed.
func failures(t *testing.T, requirements, results string) map[string]string {
	_, section, _ := strings.Cut(kit.ReadFile(t, requirements), "\nserver:")
	section, _, _ = strings.Cut(section, "\nclient:")
	required := regexp.MustCompile(`(?m)^\s+- (\S+)`).FindAllStringSubmatch(section, -1)
	if len(required) < 30 {
		t.Fatalf("only %d scenarios are required", len(required))
	}
	failed := map[string]string{}
	for _, match := range required {
		scenario := match[1]
		files, _ := filepath.Glob(filepath.Join(results, "server-"+scenario+"-2*", "checks.json"))
		if len(files) != 1 {
			t.Fatalf("%s has %d results", scenario, len(files))
		}
		var checks []struct{ ID, Status, ErrorMessage string }
		if err := json.Unmarshal([]byte(kit.ReadFile(t, files[0])), &checks); err != nil || len(checks) == 0 {
			t.Fatalf("%s has no checks: %v", scenario, err)
		}
		for _, check := range checks {
			switch check.Status {
			case "FAILURE":
				failed[scenario] += fmt.Sprintf("%s: %s: %s\n", scenario, check.ID, check.ErrorMessage)
			case "WARNING":
				t.Logf("warning: %s: %s: %s", scenario, check.ID, check.ErrorMessage)
			}
		}
	}
	return failed
}

// withToken puts a proxy in front that adds a token, which the suite cannot send.
func withToken(t *testing.T, g *kit.Gateway) string {
	token := g.Token("me", "suite")
	postern, _ := url.Parse(g.URL)
	proxy := httptest.NewUnstartedServer(nil)
	own := proxy.Listener.Addr().String()
	proxy.Config.Handler = &httputil.ReverseProxy{FlushInterval: -1, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(postern)
		r.Out.Header.Set("Authorization", "Bearer "+token)
		// Only the proxy's own address is translated, so Postern judges any other.
		r.Out.Host = strings.Replace(r.In.Host, own, postern.Host, 1)
		if r.In.Header.Get("Origin") == "http://"+own {
			r.Out.Header.Set("Origin", g.URL)
		}
	}}
	proxy.Start()
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL + "/mcp"
}

var quiet = log.New(io.Discard, "", 0)

// listen starts a server on a free port, and returns its address once it accepts connections.
func listen(t *testing.T, command func(address string) *exec.Cmd) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()
	cmd := command(address)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	kit.Eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}
