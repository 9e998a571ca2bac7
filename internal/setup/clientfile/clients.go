package clientfile

import (
	"os"
	"path/filepath"
	"strings"
)

// Client is the program that a file belongs to.
type Client string

// The clients whose files are known. Other is any that uses the common "mcpServers" form.
const (
	ClaudeDesktop Client = "Claude Desktop"
	ClaudeCode    Client = "Claude Code"
	Cursor        Client = "Cursor"
	VSCode        Client = "VS Code"
	Other         Client = "your MCP client"
)

// UserFiles returns where the clients keep a user's own servers.
func UserFiles() []string {
	var paths []string
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, filepath.Join(home, ".claude.json"), filepath.Join(home, ".cursor", "mcp.json"))
	}
	if config, err := os.UserConfigDir(); err == nil {
		paths = append(paths, filepath.Join(config, "Claude", "claude_desktop_config.json"),
			filepath.Join(config, "Code", "User", "mcp.json"), filepath.Join(config, "Code", "User", "settings.json"))
	}
	return paths
}

// ProjectFiles returns where they keep those of the project in the working directory.
func ProjectFiles() []string {
	return []string{".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".vscode/settings.json"}
}

func clientOf(path string, top *group) Client {
	name := strings.ToLower(filepath.Base(path))
	switch {
	case top.Servers != nil || top.Dotted != nil || top.MCP != nil || top.Settings != nil:
		return VSCode
	case strings.HasPrefix(name, "claude_desktop_config"):
		return ClaudeDesktop
	case name == ".mcp.json" || name == ".claude.json" || top.Projects != nil:
		return ClaudeCode
	case filepath.Base(filepath.Dir(path)) == ".cursor":
		return Cursor
	}
	return Other
}

// workspaceOf returns the project that a file lies in, or "" for a file that holds for all of a user's projects.
func workspaceOf(path string) string {
	dir := filepath.Dir(path)
	if filepath.Base(path) == ".mcp.json" || filepath.Ext(path) == ".code-workspace" {
		return dir
	}
	home, _ := os.UserHomeDir()
	if name := filepath.Base(dir); (name == ".vscode" || name == ".cursor") && filepath.Dir(dir) != home {
		return filepath.Dir(dir)
	}
	return ""
}
