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

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
)

var (
	reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
	// plainName matches variables that hold no secret, and that would spoil ordinary results if scrubbed.
	plainName      = regexp.MustCompile(`^(HOME|PATH|USER|USERNAME|USERPROFILE|LOGNAME|PWD|SHELL|LANG|TZ|TMPDIR|TEMP|TMP|APPDATA|LOCALAPPDATA|XDG_\w+)$`)
	credentialName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|cookie|apikey|authorization|signature|(^|[-_])(key|pass|pwd|pat|auth|sig)$`)
)

// secrets expands references, and remembers every credential that it meets. It forgets none: a retired service can
// still answer with its old one.
type secrets struct {
	options  Options
	scrubber atomic.Pointer[disclosure.Scrubber]
	mu       sync.Mutex
	known    map[string]bool
}

func newSecrets(options Options) *secrets {
	s := &secrets{options: options, known: map[string]bool{}}
	s.scrubber.Store(disclosure.NewScrubber(options.Key, nil))
	return s
}

// expand replaces each ${NAME} in m. When it returns, the scrubber knows all of m's credentials.
func (s *secrets) expand(m *config.MCP) (config.MCP, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.known)
	var missing []string
	one := func(name, text string) string {
		text = reference.ReplaceAllStringFunc(text, func(match string) string {
			value, ok := s.lookup(match[2 : len(match)-1])
			if !ok {
				missing = append(missing, match)
			}
			return value
		})
		s.inspect(name, text)
		return text
	}
	each := func(values map[string]string) map[string]string {
		expanded := map[string]string{}
		for name, text := range values {
			expanded[name] = one(name, text)
		}
		return expanded
	}
	out := config.MCP{Command: one("", m.Command), Dir: one("", m.Dir), URL: one("", m.URL), Env: each(m.Env), Headers: each(m.Headers)}
	flag := ""
	for _, arg := range m.Args {
		if strings.HasPrefix(arg, "-") {
			flag = ""
		}
		arg = one(flag, arg)
		out.Args = append(out.Args, arg)
		// --token=x, TOKEN=x and "Authorization: x" each name their own value.
		if i := strings.IndexAny(arg, "=:"); i > 0 {
			s.inspect(arg[:i], strings.TrimSpace(arg[i+1:]))
		}
		if flag = ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	if len(s.known) > before {
		s.scrubber.Store(disclosure.NewScrubber(s.options.Key, slices.Sorted(maps.Keys(s.known))))
	}
	if slices.Sort(missing); len(missing) > 0 {
		return out, fmt.Errorf("%s has no value; keep it with `postern secret set`, or set it in Postern's environment", strings.Join(slices.Compact(missing), ", "))
	}
	return out, nil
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

// inspect finds the credentials in a named value: itself if the name says so, and those of a URL.
func (s *secrets) inspect(name, value string) {
	u, err := url.Parse(value)
	isURL := err == nil && u.Host != ""
	// TOKEN_URL and the like name a place, not a credential.
	if credentialName.MatchString(name) && (!isURL || !strings.HasSuffix(strings.ToUpper(name), "URL")) {
		s.add(value)
	}
	if !isURL {
		return
	}
	if password, ok := u.User.Password(); ok && password != "" {
		s.add(password)
		s.add(u.User.Username() + ":" + password)
	} else {
		s.add(u.User.Username())
	}
	for name, values := range u.Query() {
		if credentialName.MatchString(name) {
			s.add(values[0])
		}
	}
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
	if scheme, token, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		s.add(token)
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "basic") {
			_, password, _ := strings.Cut(string(pair), ":")
			s.add(password)
		}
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
