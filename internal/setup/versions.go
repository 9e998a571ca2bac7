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
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/semver"

	"github.com/postern/postern/internal/setup/clientfile"
)

// A runner fetches a package and starts it. Left without a version, it runs whatever was published last.
type runner struct {
	packageFlags []string // their value is the package, and the first plain argument then only names its program
	valueFlags   []string // they take a value that is no package
	foreignFlags []string // the package does not come from where a look-up would ask
	spec         *regexp.Regexp
	exact        *regexp.Regexp
	newest       func(ctx context.Context, s clientfile.Server, name, wanted string) (string, error)
	join         string
}

var runners = map[string]runner{
	"npx": {
		packageFlags: []string{"-p", "--package"},
		valueFlags:   []string{"-c", "--call", "--prefix", "--cache", "--loglevel", "--node-options", "-w", "--workspace"},
		foreignFlags: []string{"--registry", "--userconfig", "--no", "--no-install"},
		spec:         regexp.MustCompile(`^((?:@[\w.-]+/)?\w[\w.-]*)(?:@([\w.^~<>=*| -]+))?$`),
		exact:        regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`),
		newest:       newestOnNPM,
		join:         "@",
	},
	"uvx": {
		packageFlags: []string{"--from"},
		valueFlags: []string{"-p", "--python", "-w", "--with", "--with-editable", "--with-requirements", "--directory", "--project",
			"--env-file", "--cache-dir", "-c", "--constraints", "--refresh-package", "--prerelease", "--python-preference"},
		foreignFlags: []string{"-i", "--index", "--index-url", "--default-index", "--extra-index-url", "-f", "--find-links"},
		spec:         regexp.MustCompile(`^(\w[\w.-]*(?:\[[\w,.-]+\])?)(?:(?:@|==)([\w.*+]+)|([<>~!][\w.*,<>=~! ]+))?$`),
		exact:        regexp.MustCompile(`^\d[\w.+]*$`),
		newest:       newestOnPyPI,
		join:         "==",
	},
}

// unwrap looks through the "cmd /c" that Windows users put before a runner. The arguments are still the server's own.
func unwrap(s clientfile.Server) clientfile.Server {
	if clientfile.Program(s.Command) == "cmd" && len(s.Args) > 1 && strings.EqualFold(s.Args[0], "/c") {
		s.Command, s.Args = s.Args[1], s.Args[2:]
	}
	return s
}

var networkSettings = strings.Fields(`HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE
	npm_config_registry NPM_CONFIG_REGISTRY UV_DEFAULT_INDEX UV_INDEX_URL UV_NATIVE_TLS`)

// carryNetworkSettings writes down how a runner reaches its registry. Postern's children inherit none of that, and behind
// a company's proxy they could not start.
func carryNetworkSettings(s clientfile.Server) {
	if _, ok := runners[clientfile.Program(unwrap(s).Command)]; !ok {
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
	r, ok := runners[clientfile.Program(s.Command)]
	if !ok {
		return nil
	}
	args := s.Args
	places, foreign := r.packages(args)
	for _, i := range places {
		flag, spec := "", args[i]
		if name, value, ok := strings.Cut(spec, "="); ok && strings.HasPrefix(name, "-") {
			flag, spec = name+"=", value
		}
		match := r.spec.FindStringSubmatch(spec)
		if match != nil && r.exact.MatchString(match[2]) {
			continue
		}
		if match == nil || foreign {
			return errors.New("its package does not come from the default registry")
		}
		version, err := r.newest(ctx, s, match[1], strings.Join(match[2:], ""))
		if err == nil && !r.exact.MatchString(version) {
			err = errors.New("the answer holds no version")
		}
		if err != nil {
			return fmt.Errorf("looking up %s: %w", match[1], err)
		}
		args[i] = flag + match[1] + r.join + version
	}
	return nil
}

// packages returns the positions of the arguments that name a package.
func (r runner) packages(args []string) (places []int, foreign bool) {
	for i := 0; i < len(args); i++ {
		flag, _, inline := strings.Cut(args[i], "=")
		if !strings.HasPrefix(flag, "-") {
			if places == nil {
				places = []int{i}
			}
			break
		}
		isPackage := slices.Contains(r.packageFlags, flag)
		foreign = foreign || slices.Contains(r.foreignFlags, flag)
		if !inline && (isPackage || slices.Contains(r.valueFlags, flag)) {
			i++
		}
		if isPackage && i < len(args) {
			places = append(places, i)
		}
	}
	return places, foreign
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
