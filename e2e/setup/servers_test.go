package setup_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

// tap stands before a real server and copies what it is sent to a file. The filesystem server has checks of its own, so
// only this shows that a refused call never reached it.
const tap = `
const [log, ...args] = process.argv.slice(2);
const server = require("child_process").spawn(process.execPath, args, {stdio: ["pipe", "inherit", "inherit"]});
process.stdin.on("data", data => require("fs").appendFileSync(log, data)).pipe(server.stdin);
server.on("exit", code => process.exit(code ?? 1));`

const typeScriptClients = `
import assert from "node:assert";
import {Client as Old} from "@modelcontextprotocol/sdk/client/index.js";
import {StreamableHTTPClientTransport as OldTransport} from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {Client, StreamableHTTPClientTransport} from "@modelcontextprotocol/client";
const [url, token, work] = process.argv.slice(1);
const info = {name: "test", version: "1"};
for (const [name, client, Transport] of [
  ["sdk", new Old(info), OldTransport],
  ["client", new Client(info, {versionNegotiation: {mode: {pin: "2026-07-28"}}}), StreamableHTTPClientTransport],
]) {
  await client.connect(new Transport(new URL(url), {requestInit: {headers: {Authorization: "Bearer " + token}}}));
  assert((await client.listTools()).tools.some(tool => tool.name === "files_write_file"));
  const call = async (tool, args, isError = false) => {
    const result = await client.callTool({name: tool, arguments: args});
    assert.equal(result.isError ?? false, isError, JSON.stringify(result));
    return JSON.stringify(result);
  };
  await call("files_write_file", {path: work + "/" + name + ".txt", content: name});
  for (const path of ["/../refused.txt", "/link/refused.txt", "-sibling/refused.txt"]) {
    await call("files_write_file", {path: work + path, content: name}, true);
  }
  await call("memory_create_entities", {entities: [{name, entityType: "client", observations: []}]});
  assert.match(await call("memory_read_graph", {}), new RegExp(name));
  assert.match(await call("everything_get-sum", {a: 20, b: 22}), /42/);
  assert.match(await call("everything_get-structured-content", {location: "Chicago"}), /humidity/);
  await client.close();
}`

func TestOfficialServersAndClients(t *testing.T) {
	t.Parallel()
	node := kit.Node(t)
	g, home := newUser(t)
	work := filepath.Dir(kit.WriteFile(t, filepath.Join(home, "work", "notes.txt"), "one"))
	sibling := filepath.Dir(kit.WriteFile(t, work+"-sibling/private.txt", "private"))
	if err := os.Symlink(sibling, filepath.Join(work, "link")); err != nil {
		t.Skip(err)
	}
	received := filepath.Join(home, "received.log")
	run := `{"command": ` + kit.Quote(node.Path) + `, "args": [`
	token := tokenIn(t, g.Run("init", "--yes", "--from", kit.WriteFile(t, filepath.Join(home, "claude_desktop_config.json"), `{"mcpServers": {
		"files": `+run+kit.Quote(kit.WriteFile(t, filepath.Join(home, "tap.cjs"), tap))+`, `+kit.Quote(received)+`, `+
		kit.Quote(node.Script("server-filesystem"))+`, `+kit.Quote(work)+`]},
		"memory": `+run+kit.Quote(node.Script("server-memory"))+`], "env": {"MEMORY_FILE_PATH": `+kit.Quote(filepath.Join(home, "memory.jsonl"))+`}},
		"everything": `+run+kit.Quote(node.Script("server-everything"))+`]}}}`)).OK().Stdout)
	kit.Contains(t, g.Pin(), "Nothing new to pin")
	g.Start()

	node.Run(typeScriptClients, g.URL+"/mcp", token, work).OK()
	for _, era := range kit.Eras {
		session := g.With(token).Connect(era)
		call := func(tool string, arguments map[string]any, code string) string {
			t.Helper()
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			if err != nil {
				t.Fatal(err)
			}
			text := result.Content[0].(*mcp.TextContent).Text
			if result.IsError != (code != "") {
				t.Fatalf("%s %v: %s", tool, arguments, text)
			}
			kit.Contains(t, text, code)
			return text
		}
		call("files_write_file", map[string]any{"path": era + ".txt", "content": era}, "")
		call("files_edit_file", map[string]any{"path": era + ".txt", "edits": []map[string]string{{"oldText": era, "newText": era + "!"}}}, "")
		call("files_write_file", map[string]any{"path": work + "/../refused.txt", "content": era}, "invalid_input")
		call("files_write_file", map[string]any{"path": "~/refused.txt", "content": era}, "invalid_input")
		call("files_write_file", map[string]any{"path": work + "/link/refused.txt", "content": era}, "denied")
		call("files_write_file", map[string]any{"path": sibling + "/refused.txt", "content": era}, "denied")
		call("files_write_file", map[string]any{"path": ".git/refused.txt", "content": era}, "approval_required")
		call("files_move_file", map[string]any{"source": "notes.txt", "destination": sibling + "/refused.txt"}, "denied")
		call("files_read_multiple_files", map[string]any{"paths": []string{"notes.txt", "link/private.txt"}}, "denied")
		kit.Contains(t, call("files_read_text_file", map[string]any{"path": "notes.txt"}, ""), "one")
		kit.Contains(t, call("files_list_allowed_directories", map[string]any{}, ""), work)
		kit.Contains(t, call("memory_search_nodes", map[string]any{"query": "sdk"}, ""), "sdk")
		kit.Contains(t, call("everything_echo", map[string]any{"message": era}, ""), era)
	}

	for _, name := range append([]string{"sdk", "client"}, kit.Eras...) {
		kit.Contains(t, kit.ReadFile(t, filepath.Join(work, name+".txt")), name)
	}
	kit.Contains(t, kit.ReadFile(t, received), "sdk.txt")
	kit.Lacks(t, kit.ReadFile(t, received), "refused.txt", "private.txt")
}
