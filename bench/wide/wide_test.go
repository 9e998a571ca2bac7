// Package wide times, through the built binary, what the other benchmarks leave out: stdio on either side, an approval
// from its call to its result, and the commands, each at a usual size and at ten times that.
//
//	go test -bench . -benchtime 20x ./wide
package wide

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/postern/postern/bench/history"
	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/home"
)

const properties = `{"id":{"type":"integer"},"text":{"type":"string"}}`

func echo(tool kit.Tool) kit.Tool {
	return tool.With(func(c *kit.Call) string { return kit.Text(kit.Raw(c.Arguments, "text")) })
}

func arguments(id, size int) string {
	return fmt.Sprintf(`{"id":%d,"text":"%s"}`, id, strings.Repeat("some text ", size/10))
}

// converse starts a server on standard input and output, and returns how to call one of its tools.
func converse(b *testing.B, cmd *exec.Cmd, tool string) func(arguments string) string {
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	lines := bufio.NewReader(out)
	ask := func(method, params string) string {
		_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+"}\n")
		line, _ := lines.ReadString('\n')
		return line
	}
	ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	return func(arguments string) string {
		return ask("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
	}
}

func BenchmarkStdio(b *testing.B) {
	shop := kit.NewTarget(b, echo(kit.Read("get", properties)))
	g := kit.Serve(b, kit.AllowAll+"services: {shop: {mcp: "+shop.Stdio()+"}}")
	agent, connect := g.Agent("me", "coder"), g.Command("connect", "--url", g.URL+"/mcp")
	connect.Env = append(connect.Env, "POSTERN_TOKEN="+agent.Token)
	command, argument := shop.Child()
	for _, way := range []struct {
		name string
		call func(string) string
	}{
		{"direct", converse(b, exec.Command(command, argument), "get")},
		{"postern", func(arguments string) string { return agent.Call("shop_get", arguments).Body }},
		{"connect", converse(b, connect, "shop_get")},
	} {
		for _, size := range []int{200, 64 << 10, 640 << 10} {
			b.Run(fmt.Sprint(way.name, "/", size), func(b *testing.B) {
				for input := arguments(1, size); b.Loop(); {
					kit.Contains(b, way.call(input), "some text")
				}
			})
		}
	}
}

func BenchmarkApproval(b *testing.B) {
	shop := kit.NewTarget(b, echo(kit.Destructive("wipe", properties)))
	g := kit.Serve(b, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	agent, person, id := g.Agent("me", "coder"), visitor.Enrolled(b, g, "me"), 0
	for _, size := range []int{200, 64 << 10, 640 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				id++
				held := agent.Invoke("shop/wipe@1", arguments(id, size)).Want(202, "approval_required")
				review := kit.Get(held.Body, "url")
				person.Open(review)
				person.Act("/console/approve", url.Values{"id": {path.Base(review)}})
				agent.Do("POST", "/v1/commands/"+held.Command()+"/resume", "").Want(200, "")
			}
		})
	}
}

// BenchmarkCommands gives each tool a rule, a delegation and 200 audit records.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []int{100, 1000} {
		tools, rules := make([]kit.Tool, size), ""
		for i := range tools {
			tools[i] = kit.Write(fmt.Sprint("t", i), properties)
			rules += fmt.Sprintf("  - {checkpoints: [shop/t%d], when: 'input.?id.orValue(0) > 9', deny: No.}\n", i)
		}
		tools = append(tools, kit.Write("refund", properties)) // which the history calls
		g := kit.New(b, kit.AllowAll+"services: {shop: {mcp: "+kit.NewTarget(b, tools...).HTTP()+"}}\nlayers:\n- name: caps\n  rules:\n"+rules)
		g.Pin()
		g.Apply()
		if err := history.Fill(b.Context(), home.Options{Config: g.Config, Store: g.Store}, 200*size, size); err != nil {
			b.Fatal(err)
		}
		g.Write(kit.ReadFile(b, g.Config) + "  - {checkpoints: [shop/t1], deny: Never.}\n")
		for _, command := range []string{
			"--version", "check", "pin --yes", "diff", "suggest --agent agent-1", "apply --yes", "explain --account me --agent coder shop/t1", "doctor",
			"token create --account me --agent coder", "token list", "pause", "resume", "account list", "alert list", "command list",
			"audit list", "audit list --json", "audit verify", "audit prove " + history.Command(7), "backup copy.db",
		} {
			b.Run(fmt.Sprint(command, "/", size), func(b *testing.B) {
				for b.Loop() {
					_ = os.Remove(g.Dir + "/copy.db")
					g.Must(strings.Fields(command)...)
				}
			})
		}
	}
}
