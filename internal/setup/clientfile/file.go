// Package clientfile reads the MCP servers out of the configuration of Claude Desktop, Claude Code, Cursor and VS Code.
// It never writes to those files.
package clientfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize leaves room for ~/.claude.json, which also holds history.
const maxSize = 256 << 20

// ErrNoServers is the answer for a file that is empty or names no server.
var ErrNoServers = errors.New("no servers in this file")

// File is what a client's configuration says.
type File struct {
	Path    string
	Client  Client
	Servers []Server
	Skipped []Skipped
}

// Skipped is an entry that is not imported.
type Skipped struct{ Name, Reason string }

// group is an object that may hold servers: the document, a project in it, or a part of VS Code's settings.
type group struct {
	MCPServers map[string]jsontext.Value `json:"mcpServers"`
	Servers    map[string]jsontext.Value `json:"servers"`
	Dotted     map[string]jsontext.Value `json:"mcp.servers"`
	Inputs     []input                   `json:"inputs"`
	Disabled   []string                  `json:"disabledMcpServers"`
	MCP        *group                    `json:"mcp"`
	Settings   *group                    `json:"settings"`
	Projects   map[string]*group         `json:"projects"`
}

// Clients read their files as JavaScript does, where the last of two equal names wins.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))

// Read reads a client's file.
func Read(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	file, err := parse(path, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB: name the client's MCP configuration", path, maxSize>>20)
	}
	return text, err
}

func parse(path string, text []byte) (*File, error) {
	// A file of nothing but comments is empty too, which shows in that a value may follow it.
	if _, err := hujson.Parse(append(slices.Clone(text), "\nnull"...)); err == nil {
		return nil, ErrNoServers
	}
	standard, err := hujson.Standardize(append(text, '\n'))
	if err != nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return nil, errors.New("not valid JSON: remove the Markdown code fence around it")
	} else if err != nil {
		// The library's message goes on to quote the file, where a secret may stand.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("not valid JSON at %s: look there for a missing comma or bracket, a curly quote or a no-break space", where)
	}
	var top group
	if err := json.Unmarshal(standard, &top, lenient); err != nil {
		return nil, wrongType(err)
	}
	file := &File{Path: path, Client: clientOf(path, &top)}
	file.collect(&top, workspaceOf(path))
	if len(file.Servers)+len(file.Skipped) == 0 {
		return nil, ErrNoServers
	}
	return file, nil
}

func wrongType(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		return fmt.Errorf("the value at %s has the wrong type", semantic.JSONPointer)
	}
	return errors.New("expected a JSON object")
}

func (f *File) collect(g *group, workspace string) {
	if g == nil {
		return
	}
	for _, entries := range []map[string]jsontext.Value{g.MCPServers, g.Servers, g.Dotted} {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			server, err := newServer(name, entries[name], workspace, g.Inputs)
			if slices.Contains(g.Disabled, name) {
				err = errDisabled
			}
			if err != nil {
				f.Skipped = append(f.Skipped, Skipped{name, err.Error()})
			} else if !slices.ContainsFunc(f.Servers, server.Same) {
				f.Servers = append(f.Servers, server)
			}
		}
	}
	f.collect(g.MCP, workspace)
	f.collect(g.Settings, workspace)
	for _, dir := range slices.Sorted(maps.Keys(g.Projects)) {
		f.collect(g.Projects[dir], dir)
	}
}

// Same reports whether two entries would start the same server under the same name.
func (s Server) Same(other Server) bool { return reflect.DeepEqual(s, other) }
