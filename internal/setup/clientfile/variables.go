package clientfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// input is a value that VS Code asks its user for.
type input struct {
	ID          string  `json:"id"`
	Description string  `json:"description"`
	Default     *scalar `json:"default"`
	Password    bool    `json:"password"`
}

// Variable is a value that the client takes from its environment or its user.
type Variable struct {
	Name, Description string
	Value             string
	Known             bool // Value comes from the environment or a default
	Password          bool // the client hides it while it is typed
}

var (
	reference = regexp.MustCompile(`\$\{([^{}]+)\}`)
	envName   = regexp.MustCompile(`^(?:env:)?([A-Za-z_]\w*)(:-.*)?$`)
)

// Resolve returns the server as its client would start it. What stands in the place of each Variable is left to fill,
// so that a secret need not be written out.
func (s Server) Resolve(fill func(Variable) string) (Server, error) {
	var failed error
	expand := func(text string, own map[string]string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			value, err := s.lookup(match[2:len(match)-1], own, fill)
			failed = cmp.Or(failed, err)
			return value
		})
	}
	all := func(values map[string]string) map[string]string {
		out := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			out[name] = expand(values[name], nil)
		}
		return out
	}
	out := Server{Name: s.Name, URL: expand(s.URL, nil), Headers: all(s.Headers), Env: all(s.Env)}
	if s.Command == "" {
		return out, failed
	}
	out.Dir = s.Place(expand(s.Dir, nil))
	if out.Command = expand(s.Command, nil); strings.HasPrefix(out.Command, ".") || strings.HasPrefix(out.Command, "~") {
		out.Command = out.Place(out.Command)
	}
	if s.envFile != "" && failed == nil {
		env, err := readEnvFile(s.Place(expand(s.envFile, nil)))
		maps.Copy(env, out.Env)
		out.Env, failed = env, cmp.Or(failed, err)
	}
	for _, arg := range s.Args {
		out.Args = append(out.Args, expand(arg, out.Env))
	}
	return out, failed
}

// Place makes a path absolute as the client would, where it says from which folder.
func (s Server) Place(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		return filepath.Join(home, path[1:])
	}
	if from := cmp.Or(s.workspace, s.Dir); from != "" && !filepath.IsAbs(path) {
		return filepath.Join(from, path)
	}
	return path
}

// lookup gives the value of one ${name}. A bridge such as mcp-remote fills its arguments from its own environment.
func (s Server) lookup(name string, own map[string]string, fill func(Variable) string) (string, error) {
	switch name {
	case "workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "cwd":
		if s.workspace == "" {
			return "", fmt.Errorf("it uses ${%s} but belongs to no project: write the folder in its place", name)
		}
		if name == "workspaceFolderBasename" {
			return filepath.Base(s.workspace), nil
		}
		return s.workspace, nil
	case "userHome":
		return os.UserHomeDir()
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		v := Variable{Name: id}
		if i := slices.IndexFunc(s.inputs, func(in input) bool { return in.ID == id }); i >= 0 {
			v.Description, v.Password = s.inputs[i].Description, s.inputs[i].Password
			if value := s.inputs[i].Default; value != nil {
				v.Value, v.Known = string(*value), true
			}
		}
		return fill(v), nil
	}
	match := envName.FindStringSubmatch(name)
	if match == nil {
		return "", errors.New("it uses ${" + name + "}, which only its client can fill: write the value in its place")
	}
	if value, ok := own[name]; ok {
		return value, nil
	}
	v := Variable{Name: match[1]}
	v.Value, v.Known = os.LookupEnv(v.Name)
	if fallback, ok := strings.CutPrefix(match[2], ":-"); ok && v.Value == "" {
		v.Value, v.Known = fallback, true
	}
	return fill(v), nil
}

// A value is in double quotes, in single quotes, or runs to a comment or the end of its line.
var envLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$`)

var envEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)

func readEnvFile(path string) (map[string]string, error) {
	env := map[string]string{}
	text, err := readText(path)
	if err != nil {
		return env, fmt.Errorf("its envFile cannot be read: %w", err)
	}
	for _, match := range envLine.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r\n", "\n"), -1) {
		env[match[1]] = envEscapes.Replace(match[2]) + match[3] + match[4]
	}
	return env, nil
}
