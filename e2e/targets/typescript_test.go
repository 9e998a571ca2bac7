package targets

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// typeScriptServer serves one tool in the three ways of the official SDK, and prints its port.
const typeScriptServer = `
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
const sessions = new Map();
async function serve(transport) {
  const server = new McpServer({ name: "typescript", version: "1" });
  server.registerTool("cut", { annotations: { readOnlyHint: false, destructiveHint: false } },
    () => ({ content: [{ type: "text", text: "cut \u{1F600}".slice(0, 5) }] }));
  await server.connect(transport);
  return transport;
}
const http = createServer(async (request, response) => {
  const url = new URL(request.url, "http://localhost");
  if (url.pathname === "/stateless") {
    return (await serve(new StreamableHTTPServerTransport({ enableJsonResponse: true }))).handleRequest(request, response);
  } else if (url.pathname === "/sessions") {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? await serve(new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(), onsessioninitialized: (id) => void sessions.set(id, transport) }));
    return transport.handleRequest(request, response);
  } else if (url.pathname === "/messages") {
    return sessions.get(url.searchParams.get("sessionId")).handlePostMessage(request, response);
  } else if (request.method === "GET") {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    return serve(transport);
  }
  response.writeHead(404).end();
}).listen(0, "127.0.0.1", () => console.log(http.address().port));
process.stdin.on("end", () => process.exit()).resume();
`

func TestTypeScriptServersOverHTTP(t *testing.T) {
	node := kit.Node(t)
	cmd := exec.CommandContext(t.Context(), node.Path, "--input-type=module", "-e", typeScriptServer)
	cmd.Dir, cmd.Stderr = filepath.Dir(node.Modules), t.Output()
	_, _ = cmd.StdinPipe() // its end stops the server if the test is killed
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	kinds, services := []string{"stateless", "sessions", "sse"}, "services:\n"
	for _, kind := range kinds {
		services += "  " + kind + `: {mcp: {url: "http://127.0.0.1:` + strings.TrimSpace(port) + "/" + kind + "\"}}\n"
	}
	agent := kit.Serve(t, kit.AllowAll+services).Agent("me", "coder")
	for _, kind := range kinds {
		// JavaScript sends half a surrogate pair when it cuts a text short.
		kit.Contains(t, agent.Invoke(kind+"/cut@1", "{}").Want(200, "").Body, `cut \ud83d`)
	}
}
