// Package runner reads the command lines of programs that fetch a package and start it. Left without a version, they
// run whatever was published last.
package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

type syntax struct {
	packageFlags []string // their value is the package, and the first plain argument then only names its program
	valueFlags   []string // they take a value that is no package
	foreignFlags []string // the package does not come from the default registry
	spec, exact  *regexp.Regexp
}

var npx = syntax{
	packageFlags: []string{"-p", "--package"},
	valueFlags:   []string{"-c", "--call", "--prefix", "--cache", "--loglevel", "--node-options", "-w", "--workspace", "--registry", "--userconfig"},
	foreignFlags: []string{"--registry", "--userconfig", "--no", "--no-install"},
	spec:         regexp.MustCompile(`^((?:@[\w.-]+/)?\w[\w.-]*)(?:@([\w.^~<>=*| -]+))?$`),
	exact:        regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`),
}

var syntaxes = map[string]syntax{
	"npx": npx, "bunx": npx, "pnpx": npx,
	"uvx": {
		packageFlags: []string{"--from"},
		valueFlags: []string{"-p", "--python", "-w", "--with", "--with-editable", "--with-requirements", "--directory", "--project",
			"--env-file", "--cache-dir", "-c", "--constraints", "--refresh-package", "--prerelease", "--python-preference",
			"-i", "--index", "--index-url", "--default-index", "--extra-index-url", "-f", "--find-links"},
		foreignFlags: []string{"-i", "--index", "--index-url", "--default-index", "--extra-index-url", "-f", "--find-links"},
		spec:         regexp.MustCompile(`^(\w[\w.-]*(?:\[[\w,.-]+\])?)(?:(?:@|==)([\w.*+]+)|([<>~!][\w.*,<>=~! ]+))?$`),
		exact:        regexp.MustCompile(`^\d[\w.+]*$`),
	},
}

// Package is one that a command line would run.
type Package struct {
	Arg          int    // its position among the arguments
	Flag         string // what stands before it there, such as "--package="
	Spec         string // as written
	Name, Wanted string // empty for a file or an address
	Exact        bool
	Foreign      bool // it does not come from the default registry
}

// Program is a command's name without folder, case or the ending that Windows adds.
func Program(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command, `\`, "/")))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// IsExact reports whether a runner takes version for exactly one.
func IsExact(command, version string) bool {
	s, known := syntaxes[Program(command)]
	return known && s.exact.MatchString(version)
}

// Unwrap looks through the "cmd /c" that Windows users put before a runner. The arguments that it gives are part of args.
func Unwrap(command string, args []string) (string, []string) {
	if Program(command) == "cmd" && len(args) > 1 && strings.EqualFold(args[0], "/c") {
		return args[1], args[2:]
	}
	return command, args
}

// Packages gives those that a command would fetch: none unless it is a known runner, alone or behind "cmd /c".
func Packages(command string, args []string) (found []Package) {
	command, own := Unwrap(command, args)
	first := len(args) - len(own)
	s, known := syntaxes[Program(command)]
	if !known {
		return nil
	}
	places, foreign := s.places(own)
	for _, i := range places {
		p := Package{Arg: first + i, Spec: args[first+i], Foreign: true}
		if name, value, ok := strings.Cut(p.Spec, "="); ok && strings.HasPrefix(name, "-") {
			p.Flag, p.Spec = name+"=", value
		}
		if match := s.spec.FindStringSubmatch(p.Spec); match != nil {
			p.Name, p.Wanted, p.Exact, p.Foreign = match[1], strings.Join(match[2:], ""), s.exact.MatchString(match[2]), foreign
		}
		found = append(found, p)
	}
	return found
}

func (s syntax) places(args []string) (places []int, foreign bool) {
	for i := 0; i < len(args); i++ {
		flag, _, inline := strings.Cut(args[i], "=")
		if !strings.HasPrefix(flag, "-") {
			if places == nil {
				places = []int{i}
			}
			break
		}
		isPackage := slices.Contains(s.packageFlags, flag)
		foreign = foreign || slices.Contains(s.foreignFlags, flag)
		if !inline && (isPackage || slices.Contains(s.valueFlags, flag)) {
			i++
		}
		if isPackage && i < len(args) {
			places = append(places, i)
		}
	}
	return places, foreign
}
