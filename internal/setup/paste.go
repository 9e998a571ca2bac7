package setup

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/setup/clientfile"
)

const endpoint = "http://localhost:7420/mcp"

// connect makes a delegation for one client and prints what to paste into its file.
func (s *session) connect(ctx context.Context, file *clientfile.File) error {
	agent := strings.ToLower(strings.ReplaceAll(string(file.Client), " ", "-"))
	if file.Client == clientfile.Other {
		agent = "coding-agent"
	}
	_, token, err := s.home.Identity.Delegate(ctx, identity.Terms{Account: "me", Agent: agent}, s.Name)
	if err != nil {
		return err
	}
	lines, err := Connection(file, endpoint, token)
	if err != nil {
		return err
	}
	if file.Path == "" {
		s.Say("\nGive this to your MCP client:\n")
	} else {
		s.Say("\nIn %s, replace the imported servers with this, and restart %s:\n", file.Path, file.Client)
	}
	if _, err := s.Out.Write(append(lines, '\n')); err != nil {
		return err
	}
	s.Say("\nThe token is shown only now. Keep it out of version control; `postern revoke --agent %s` ends it.", agent)
	return nil
}

// Connection is the part of a client's file that points it at Postern.
func Connection(file *clientfile.File, url, token string) ([]byte, error) {
	type entry struct {
		Type    string            `json:"type,omitempty"`
		URL     string            `json:"url,omitempty"`
		Headers map[string]string `json:"headers,omitempty"`
		Command string            `json:"command,omitempty"`
		Args    []string          `json:"args,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
	}
	server := entry{Type: "http", URL: url, Headers: map[string]string{"Authorization": "Bearer " + token}}
	keys := []string{"postern", "mcpServers"}
	switch file.Client {
	case clientfile.ClaudeDesktop: // its file knows only stdio, and it does not start programs with the shell's PATH
		program, err := os.Executable()
		if err != nil {
			return nil, err
		}
		server = entry{Command: program, Args: []string{"connect", "--url", url}, Env: map[string]string{"POSTERN_TOKEN": token}}
	case clientfile.Cursor:
		server.Type = ""
	case clientfile.VSCode:
		keys[1] = "servers"
		if filepath.Base(file.Path) == "settings.json" || filepath.Ext(file.Path) == ".code-workspace" {
			keys = append(keys, "mcp")
		}
	}
	var document any = server
	for _, key := range keys {
		document = map[string]any{key: document}
	}
	return json.Marshal(document, jsontext.WithIndent("  "))
}

const groundRules = `
Postern's promises hold only while both of these are true:
  - Agents, and the stdio servers that Postern starts, cannot act as the operating-system user who
    runs Postern. One that can may read the key and change the rules. Run Postern as a user of its
    own, or keep the agent's shell and file tools in a sandbox that cannot see
    %s
    Start a server that you do not trust in a container or as another user.
  - Agents cannot reach a service directly. Take the old entries and their secrets out of the
    client's file and your shell's environment, and replace any secret that an agent may have read.
docs/coding-agent.md shows how to arrange both.`
