// Package surfaces tests the ways in, through the built binary: MCP in both eras, postern connect and the HTTP API.
package surfaces

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

const modernMeta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`

// shop serves the tools as the service shop, to an agent that may call them all.
func shop(t *testing.T, more string, tools ...kit.Tool) (*kit.Gateway, *kit.Agent, *kit.Target) {
	t.Helper()
	t.Parallel()
	target := kit.NewTarget(t, tools...)
	g := kit.Serve(t, shopConfig(target, more))
	return g, g.Agent("me", "coder"), target
}

func shopConfig(target *kit.Target, more string) string {
	return kit.AllowAll + "services: {shop: {mcp: " + target.HTTP() + "}}\n" + more
}

// modernRequest is a request of the newer era. Members, if any, ends with a comma.
func modernRequest(id int, method, members string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s"_meta":{%s}}}`, id, method, members, modernMeta)
}

func modern(a *kit.Agent, method, members string, headers ...string) kit.Reply {
	return a.Do("POST", "/mcp", modernRequest(1, method, members), append([]string{"MCP-Protocol-Version", kit.NewEra, "Mcp-Method", method}, headers...)...)
}

func modernCall(a *kit.Agent, tool, arguments string, headers ...string) kit.Reply {
	return modern(a, "tools/call", `"name":"`+tool+`","arguments":`+arguments+`,`, append([]string{"Mcp-Name", tool}, headers...)...)
}

// eachClient runs a test with the official client in each era, directly and through postern connect.
func eachClient(t *testing.T, g *kit.Gateway, a *kit.Agent, test func(t *testing.T, connect func(*mcp.ClientOptions) *mcp.ClientSession)) {
	for _, era := range kit.Eras {
		t.Run(era+"/direct", func(t *testing.T) {
			test(t, func(options *mcp.ClientOptions) *mcp.ClientSession {
				session := a.ConnectWith(era, "/mcp", options)
				t.Cleanup(func() { _ = session.Close() })
				return session
			})
		})
		t.Run(era+"/connect", func(t *testing.T) {
			test(t, func(options *mcp.ClientOptions) *mcp.ClientSession { return bridged(t, g, a, era, options) })
		})
	}
}

func bridged(t *testing.T, g *kit.Gateway, a *kit.Agent, era string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	cmd := g.Command("connect", "--url", g.URL)
	cmd.Env = []string{"POSTERN_TOKEN=" + a.Token} // no configuration, no store, no home
	client := mcp.NewClient(&mcp.Implementation{Name: "kit", Version: "1"}, options)
	session, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: era})
	ok(t, err)
	t.Cleanup(func() { _ = session.Close() })
	equal(t, session.InitializeResult().ProtocolVersion, era)
	return session
}

func call(t *testing.T, session *mcp.ClientSession, tool string, arguments map[string]any) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	ok(t, err)
	return result
}

func text(result *mcp.CallToolResult) string {
	var all strings.Builder
	for _, block := range result.Content {
		all.WriteString(block.(*mcp.TextContent).Text)
	}
	return all.String()
}

// open sends a request to /mcp, and yields the messages of its event stream until that ends.
func open(t *testing.T, g *kit.Gateway, a *kit.Agent, method, body string, headers ...string) (status int, events <-chan string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, g.URL+"/mcp", strings.NewReader(body))
	ok(t, err)
	request.Header.Set("Authorization", "Bearer "+a.Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, lines(response.Body, "data: ")
}

func lines(source io.Reader, prefix string) <-chan string {
	found := make(chan string, 256)
	go func() {
		defer close(found)
		for scanner := bufio.NewScanner(source); scanner.Scan(); {
			if line, ok := strings.CutPrefix(scanner.Text(), prefix); ok {
				found <- line
			}
		}
	}()
	return found
}

// next is the zero value if the channel is closed.
func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(kit.Patience):
		t.Fatal("nothing came")
	}
	return value
}

// decisions counts the decision records that have these fields, given as name, value, name, value.
func decisions(g *kit.Gateway, fields ...string) (count int) {
records:
	for _, record := range g.Audit() {
		for i := 0; i < len(fields); i += 2 {
			if record[fields[i]] != fields[i+1] {
				continue records
			}
		}
		if record["kind"] == "decision" {
			count++
		}
	}
	return count
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
