package clientfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/runner"
)

// Server is one entry of a client's file. Until Resolve, its text may hold the client's variables.
type Server struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	Dir     string
	URL     string
	Headers map[string]string

	workspace string // the project that the entry belongs to, if any
	envFile   string
	inputs    []input
}

type entry struct {
	Type          string             `json:"type"`
	Command       string             `json:"command"`
	Args          []scalar           `json:"args"`
	Env           map[string]*scalar `json:"env"`
	EnvFile       string             `json:"envFile"`
	Cwd           string             `json:"cwd"`
	URL           string             `json:"url"`
	ServerURL     string             `json:"serverUrl"`
	Headers       map[string]*scalar `json:"headers"`
	HeadersHelper string             `json:"headersHelper"`
	Disabled      bool               `json:"disabled"`
	Enabled       *bool              `json:"enabled"`
}

// scalar is text that may have been typed as a number or a boolean, as ports and switches often are.
type scalar string

func (s *scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '{' || kind == '[' {
		return errors.New("not text")
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*s = scalar(token.String())
	}
	return err
}

var errDisabled = errors.New("it is disabled")

func newServer(name string, raw jsontext.Value, workspace string, inputs []input) (Server, error) {
	var e entry
	if err := json.Unmarshal(raw, &e, lenient); err != nil {
		return Server{}, wrongType(err)
	}
	s := Server{Name: name, workspace: workspace, inputs: inputs}
	if s.Command = strings.TrimSpace(e.Command); s.Command == "" {
		s.URL, s.Headers = strings.TrimSpace(cmp.Or(e.URL, e.ServerURL)), texts(e.Headers)
		if !strings.Contains(string(raw), "${") {
			s.workspace, s.inputs = "", nil // so that it counts once, however many projects name it
		}
	} else {
		s.Env, s.Dir, s.envFile = texts(e.Env), e.Cwd, e.EnvFile
		for _, arg := range e.Args {
			s.Args = append(s.Args, string(arg))
		}
	}
	switch {
	case e.Disabled || e.Enabled != nil && !*e.Enabled:
		return s, errDisabled
	case s.Command == "" && s.URL == "":
		return s, errors.New("it has neither a command nor a url")
	case s.isPostern():
		return s, errors.New("it is Postern itself")
	case e.Type == "ws" || e.Type == "sdk":
		return s, fmt.Errorf("its transport, %q, is not one that Postern has", e.Type)
	case e.HeadersHelper != "":
		return s, errors.New("its headers come from a helper program, which Postern does not run")
	}
	return s, nil
}

// isPostern finds an entry that would make the gateway call itself, by its program, its name or Postern's usual address.
func (s Server) isPostern() bool {
	return runner.Program(s.Command) == "postern" || s.URL != "" && strings.EqualFold(s.Name, "postern") ||
		slices.ContainsFunc(append([]string{s.URL}, s.Args...), func(text string) bool {
			return strings.Contains(text, "://localhost:7420/") || strings.Contains(text, "://127.0.0.1:7420/")
		})
}

// texts drops null, by which VS Code unsets a variable.
func texts(values map[string]*scalar) map[string]string {
	out := map[string]string{}
	for name, value := range values {
		if value != nil {
			out[name] = string(*value)
		}
	}
	return out
}
