package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/runner"
)

// Admit pins what may answer for a service.
type Admit struct {
	Executable string            `yaml:"executable"` // digest of the command's file
	Files      map[string]string `yaml:"files"`      // digests of its script and whatever else it loads, by path
	Package    string            `yaml:"package"`    // what a runner such as npx is to start

	// Each of these is PEM text, usually by ${NAME}, or the path of a file.
	CA         string `yaml:"ca"`
	ClientCert string `yaml:"client_cert"`
	ClientKey  string `yaml:"client_key"`

	Keys []string `yaml:"keys"` // digests of the server's public key; any one admits it
}

// PEMFiles lists the files that say whom Postern trusts and who it is, as far as they are named outright.
func (a *Admit) PEMFiles() []string {
	if a == nil {
		return nil
	}
	return slices.DeleteFunc([]string{a.CA, a.ClientCert, a.ClientKey}, func(value string) bool {
		return value == "" || strings.Contains(value, "${") || strings.Contains(value, "-----BEGIN")
	})
}

var (
	digestForm  = regexp.MustCompile(`^(?i:sha256:)?([0-9a-fA-F]{64})$`)
	interpreter = regexp.MustCompile(`^(node|deno|bun|python[\d.]*|ruby|perl|php|java|dotnet|sh|bash|pwsh)$`)
)

func (a *Admit) check(c *checker, at Key) {
	clean := func(digest string, at Key) string {
		match := digestForm.FindStringSubmatch(digest)
		if match == nil {
			c.fail(at, "this is not a SHA-256 digest", "Write sha256: and 64 hexadecimal digits, as sha256sum prints them.")
			return digest
		}
		return "sha256:" + strings.ToLower(match[1])
	}
	if a.Executable != "" {
		a.Executable = clean(a.Executable, at.At("executable"))
	}
	for _, path := range slices.Sorted(maps.Keys(a.Files)) {
		a.Files[path] = clean(a.Files[path], at.At("files", path))
	}
	for i, key := range a.Keys {
		a.Keys[i] = clean(key, at.At("keys", i))
	}
	if (a.ClientCert == "") != (a.ClientKey == "") {
		c.fail(at, "client_cert and client_key go together", "Give both.")
	}
}

func (s *Service) checkAdmission(c *checker, at Key) {
	m, a := cmp.Or(s.MCP, &MCP{}), cmp.Or(s.Admit, &Admit{})
	misplaced := func(needs string, keys ...string) {
		for _, key := range keys {
			if c.file.Has(at.At("admit", key)...) {
				c.fail(at.At("admit", key), key+" has no effect without "+needs, "Remove it.")
			}
		}
	}
	if address := strings.ToLower(s.Address()); address == "" || strings.HasPrefix(address, "http:") {
		misplaced("an https url", "ca", "keys", "client_cert", "client_key")
	}
	if m.Command == "" {
		misplaced("a command", "executable", "files", "package")
		return
	}
	packages, program := runner.Packages(m.Command, m.Args), runner.Program(m.Command)
	for _, p := range packages {
		if !p.Exact && a.Package == "" {
			c.warn(at.At("mcp", "args", p.Arg), "the service floats: its package has no exact version, so its code can change at any start", "Add the version, as in name@1.2.3.")
		}
	}
	if (program == "docker" || program == "podman") && slices.Contains(m.Args, "run") && !strings.Contains(strings.Join(m.Args, " "), "sha256:") {
		c.warn(at.At("mcp", "command"), "the service floats: its image is named by a tag, which can move", "Name it by digest, as in image@sha256:….")
	}
	if a.Executable != "" && len(a.Files) == 0 && interpreter.MatchString(program) {
		c.fail(at.At("admit", "executable"), "this pins "+program+", but not the script that it runs", "Add the script's path and digest under files.")
	}
}
