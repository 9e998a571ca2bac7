package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/policy"
)

// The names that problems give the two files until Problems.In says where they are.
const (
	ConfigName = "postern.yaml"
	LockName   = "postern.lock"
)

// Key is the way to a value in postern.yaml: mapping keys and list indexes.
type Key = policy.Key

// Problem is one thing wrong with a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Warning bool   `json:"warning,omitzero"`
}

// String gives the form that editors can jump from, safe for a terminal.
func (p Problem) String() string {
	kind := ""
	if p.Warning {
		kind = "warning: "
	}
	return p.File + payload.Visible(fmt.Sprintf(":%d:%d: %s%s. %s", p.Line, p.Column, kind, strings.TrimSuffix(p.Message, "."), p.Remedy))
}

// Problems is all that is wrong, in the order of the file.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// In gives the problems with the real paths of the two files.
func (ps Problems) In(configPath, lockPath string) Problems {
	ps = slices.Clone(ps)
	for i, p := range ps {
		ps[i].File = filepath.Clean(configPath)
		if p.File == LockName {
			ps[i].File = filepath.Clean(lockPath)
		}
	}
	return ps
}

// sort also drops repeats, which come from a value that an alias uses again.
func (ps *Problems) sort() {
	slices.SortFunc(*ps, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	*ps = slices.Compact(*ps)
}

// Problem places a message at a key of the file, for checks made outside this package.
func (f *File) Problem(at Key, message, remedy string) Problem {
	line, column := f.Position(at...)
	return Problem{File: ConfigName, Line: line, Column: column, Message: message, Remedy: remedy}
}

// checker collects the problems of one load.
type checker struct {
	file     *File
	catalog  *catalog.Catalog // nil in Parse
	problems Problems

	checks []func()        // to run once all is decoded
	unread map[string]bool // keys whose value could not be decoded, and their parents
	faulty map[string]bool // services with an error, whose settings cannot be compared with their pins
}

func (c *checker) noteError(at Key) {
	if len(at) > 1 && at[0] == "services" {
		c.faulty[last(at[:2])] = true
	}
}

func (c *checker) fail(at Key, message, remedy string) {
	c.report(policy.Problem{Key: at, Message: message, Remedy: remedy})
}

func (c *checker) warn(at Key, message, remedy string) {
	c.report(policy.Problem{Key: at, Message: message, Remedy: remedy, Warning: true})
}

// report leaves out what only follows from a value that could not be read, such
// as a rule that seems to do nothing because its key is misspelt.
func (c *checker) report(p policy.Problem) {
	if c.unread[dotted(p.Key)] {
		return
	}
	if !p.Warning {
		c.noteError(p.Key)
	}
	problem := c.file.Problem(p.Key, p.Message, p.Remedy)
	problem.Warning = p.Warning
	c.problems = append(c.problems, problem)
}

func dotted(at Key) string {
	var b strings.Builder
	for _, step := range at {
		if i, ok := step.(int); ok {
			fmt.Fprintf(&b, "[%d]", i)
		} else {
			fmt.Fprintf(&b, ".%s", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// last gives the innermost mapping key.
func last(at Key) string {
	for _, step := range slices.Backward(at) {
		if name, ok := step.(string); ok {
			return name
		}
	}
	return "the file"
}
