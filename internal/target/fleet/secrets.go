package fleet

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
)

// plainName matches variables that hold no secret, and that would spoil ordinary results if scrubbed.
var plainName = regexp.MustCompile(`^(HOME|PATH|USER|USERNAME|USERPROFILE|LOGNAME|PWD|SHELL|LANG|TZ|TMPDIR|TEMP|TMP|APPDATA|LOCALAPPDATA|XDG_\w+)$`)

// secrets expands references, and remembers every credential that it meets. It forgets none: a retired service can
// still answer with its old one.
type secrets struct {
	options  Options
	scrubber atomic.Pointer[disclosure.Scrubber]
	mu       sync.Mutex
	known    map[string]bool
	tokens   map[string][]string  // the newest of each holder
	built    *disclosure.Scrubber // knows all but the recent tokens
	recent   []string
}

func newSecrets(options Options) *secrets {
	s := &secrets{options: options, known: map[string]bool{}, tokens: map[string][]string{}}
	s.rebuild()
	return s
}

// expand replaces each ${NAME} in m, and returns the values that look like credentials. By then the scrubber knows
// those and all that was put in.
func (s *secrets) expand(m *config.MCP) (out config.MCP, credentials []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.known)
	var missing []string
	one := func(name, text string) string {
		text = config.Expand(text, func(name string) string {
			value, ok := s.lookup(name)
			if !ok {
				missing = append(missing, "${"+name+"}")
			}
			return value
		})
		credentials = append(credentials, config.FindCredentials(name, text)...)
		return text
	}
	each := func(values map[string]string) map[string]string {
		expanded := map[string]string{}
		for name, text := range values {
			expanded[name] = one(name, text)
		}
		return expanded
	}
	out = config.MCP{Command: one("", m.Command), Dir: one("", m.Dir), URL: one("", m.URL), Env: each(m.Env), Headers: each(m.Headers)}
	flag := ""
	for _, arg := range m.Args {
		if strings.HasPrefix(arg, "-") {
			flag = ""
		}
		out.Args = append(out.Args, one(flag, arg))
		if flag = ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	for _, credential := range credentials {
		s.add(credential)
	}
	if len(s.known) > before {
		s.rebuild()
	}
	if slices.Sort(missing); len(missing) > 0 {
		err = fmt.Errorf("%s has no value; keep it with `postern secret set`, or set it in Postern's environment", strings.Join(slices.Compact(missing), ", "))
	}
	return out, credentials, err
}

func (s *secrets) lookup(name string) (string, bool) {
	if s.options.Secret != nil {
		if value, ok := s.options.Secret(name); ok {
			s.add(value)
			return value, true
		}
	}
	value, ok := os.LookupEnv(name)
	if ok && !plainName.MatchString(name) {
		s.add(value)
	}
	return value, ok
}

// add remembers value, and the parts of it that a server might repeat by themselves.
func (s *secrets) add(value string) {
	value = strings.TrimSpace(value)
	if filepath.IsAbs(value) {
		if _, err := os.Stat(value); err == nil {
			return // a file's name is no secret, and stands in the results of a service that works there
		}
	}
	s.known[value] = true
	if decoded, err := url.PathUnescape(value); err == nil {
		s.known[decoded] = true
	}
	if pair, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(pair) { // as in Basic authentication
		_, password, _ := strings.Cut(string(pair), ":")
		s.known[password] = true
	}
	if strings.Contains(value, "\n") { // standard error is logged a line at a time
		for line := range strings.Lines(value) {
			if len(line) > 32 {
				s.add(line)
			}
		}
	}
}

// text makes what a service said fit for a log or a terminal.
func (s *secrets) text(text string) string { return payload.Visible(s.scrubber.Load().Text(text)) }

// clean scrubs the text of an error, and keeps its identity.
func (s *secrets) clean(err error) error {
	if err == nil {
		return nil
	}
	return &cleanError{s.scrubber.Load().Text(err.Error()), err}
}

type cleanError struct {
	text  string
	cause error
}

func (e *cleanError) Error() string { return e.text }
func (e *cleanError) Unwrap() error { return e.cause }

// keptTokens is how many of one holder's tokens are scrubbed. Older ones have been replaced twice.
const keptTokens = 6

// maxRecent is how many tokens gather before the whole scrubber is made again, which takes long with many accounts.
const maxRecent = 128

// hide makes the scrubber know a holder's newest tokens.
func (s *secrets) hide(holder string, tokens []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.tokens[holder]
	if !slices.ContainsFunc(tokens, func(token string) bool { return !slices.Contains(known, token) }) {
		return
	}
	known = append(known, tokens...)
	s.tokens[holder] = known[max(0, len(known)-keptTokens):]
	if s.recent = append(s.recent, tokens...); len(s.recent) > maxRecent {
		s.rebuild()
	} else {
		s.scrubber.Store(s.built.Plus(s.recent))
	}
}

func (s *secrets) rebuild() {
	all := slices.Sorted(maps.Keys(s.known))
	for _, tokens := range s.tokens {
		all = append(all, tokens...)
	}
	s.built, s.recent = disclosure.NewScrubber(s.options.Key, all), nil
	s.scrubber.Store(s.built)
}
