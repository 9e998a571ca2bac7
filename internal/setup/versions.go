package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/semver"

	"github.com/postern/postern/internal/runner"
	"github.com/postern/postern/internal/setup/clientfile"
)

// registries are the runners whose newest version can be looked up, and how each writes an exact one.
var registries = map[string]struct {
	newest func(ctx context.Context, s clientfile.Server, name, wanted string) (string, error)
	join   string
}{"npx": {newestOnNPM, "@"}, "uvx": {newestOnPyPI, "=="}}

// unwrap gives the server as its runner sees it. The arguments are still the server's own.
func unwrap(s clientfile.Server) clientfile.Server {
	s.Command, s.Args = runner.Unwrap(s.Command, s.Args)
	return s
}

var networkSettings = strings.Fields(`HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE
	npm_config_registry NPM_CONFIG_REGISTRY UV_DEFAULT_INDEX UV_INDEX_URL UV_NATIVE_TLS`)

// carryNetworkSettings writes down how a runner reaches its registry. Postern's children inherit none of that, and behind
// a company's proxy they could not start.
func carryNetworkSettings(s clientfile.Server) {
	if _, ok := registries[runner.Program(unwrap(s).Command)]; !ok {
		return
	}
	for _, name := range networkSettings {
		if _, own := s.Env[name]; !own && os.Getenv(name) != "" {
			s.Env[name] = os.Getenv(name)
		}
	}
}

// fixVersions rewrites the server's packages to exact versions.
func fixVersions(ctx context.Context, s clientfile.Server) error {
	s = unwrap(s)
	r, ok := registries[runner.Program(s.Command)]
	if !ok {
		return nil
	}
	for _, p := range runner.Packages(s.Command, s.Args) {
		if p.Exact {
			continue
		}
		if p.Foreign {
			return errors.New("its package does not come from the default registry")
		}
		version, err := r.newest(ctx, s, p.Name, p.Wanted)
		if err == nil && !runner.IsExact(s.Command, version) {
			err = errors.New("the answer holds no version")
		}
		if err != nil {
			return fmt.Errorf("looking up %s: %w", p.Name, err)
		}
		s.Args[p.Arg] = p.Flag + p.Name + r.join + version
	}
	return nil
}

func newestOnNPM(ctx context.Context, s clientfile.Server, name, wanted string) (string, error) {
	if wanted == "" {
		// npx prefers what the project has installed. A package of the same name in the registry may be a stranger's.
		for dir := s.Dir; dir != filepath.Dir(dir) && dir != ""; dir = filepath.Dir(dir) {
			var installed struct {
				Version string `json:"version"`
			}
			if manifest, err := os.ReadFile(filepath.Join(dir, "node_modules", name, "package.json")); err == nil {
				err = json.Unmarshal(manifest, &installed)
				return installed.Version, err
			}
			if _, err := os.Stat(filepath.Join(dir, "node_modules", ".bin", name)); err == nil {
				return "", errors.New("it is a program of the project's own packages")
			}
		}
		wanted = "latest"
	}
	out, err := ask(ctx, s, "npm", "", "view", "--json", name+"@"+wanted, "version")
	if err != nil {
		return "", err
	}
	// One match is printed as a string and several as a list.
	newest := ""
	for _, match := range regexp.MustCompile(`"(\d[^"]*)"`).FindAllSubmatch(out, -1) {
		if version := string(match[1]); semver.Compare("v"+version, "v"+newest) > 0 {
			newest = version
		}
	}
	return newest, nil
}

func newestOnPyPI(ctx context.Context, s clientfile.Server, name, wanted string) (string, error) {
	if wanted == "latest" {
		wanted = ""
	} else if strings.HasSuffix(wanted, "*") && strings.IndexAny(wanted, "<>~!") != 0 {
		wanted = "==" + wanted
	}
	s.Dir, _ = os.UserHomeDir() // uvx heeds the user's settings, and not a project's
	out, err := ask(ctx, s, "uv", name+wanted, "pip", "compile", "--quiet", "--no-deps", "--no-header", "--no-annotate", "-")
	_, version, _ := bytes.Cut(out, []byte("=="))
	return string(bytes.TrimSpace(version)), err
}

// ask runs the package manager that lies beside the runner, so that the user's own registry settings hold.
func ask(ctx context.Context, s clientfile.Server, program, stdin string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, _ := filepath.Split(s.Command)
	cmd := exec.CommandContext(ctx, dir+program, args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = s.Dir, strings.NewReader(stdin), time.Second
	cmd.Env = os.Environ()
	for name, value := range s.Env {
		if !references.MatchString(value) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	return out, nil
}
