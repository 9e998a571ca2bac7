// Package config turns postern.yaml and postern.lock into a checked revision.
//
// To add a key, add a field with a yaml tag. Its type may have two methods:
// defaults(), called before it is decoded, and check(*checker, Key), called with
// its own key once the whole file is. An empty, null or zero value is an error
// unless the field is tagged `empty:"ok"`, so that it never means "everything"
// by accident. `unit:"bytes"` accepts sizes such as 4MiB, and `short:"true"`
// marks the field that a struct written as a bare string stands for.
package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
)

// Source is the text of the two files.
type Source struct{ Config, Lock []byte }

// File is postern.yaml, with defaults filled in.
type File struct {
	Accounts    map[string]Account   `yaml:"accounts" empty:"ok"`
	Services    map[string]*Service  `yaml:"services" empty:"ok"`
	Tasks       map[string]*Task     `yaml:"tasks" empty:"ok"`
	SSO         *SSO                 `yaml:"sso"`
	Workloads   map[string]*Workload `yaml:"workloads" empty:"ok"`
	Server      Server               `yaml:"server" empty:"ok"`
	Webhooks    map[string]*Webhook  `yaml:"webhooks" empty:"ok"`
	Audit       Audit                `yaml:"audit" empty:"ok"`
	Limits      Limits               `yaml:"limits" empty:"ok"`
	Credentials Credentials          `yaml:"credentials" empty:"ok"`
	policy.Spec `yaml:",inline"`

	root *yaml.Node
}

// Account is an account as the file declares it.
type Account struct {
	Groups     []string          `yaml:"groups" empty:"ok"`
	Roles      []string          `yaml:"roles" empty:"ok"`
	Attributes map[string]string `yaml:"attributes"`
}

// Revision is a File checked against its lock file, ready to serve. It never changes.
type Revision struct {
	*File
	Source   Source
	Catalog  *catalog.Catalog
	Policy   *policy.Policy
	Warnings Problems

	accounts map[string]*policy.Account
	roster   Roster
}

// Parse checks all that can be checked without the lock file. Its error is Problems.
func Parse(config []byte) (*File, error) {
	r, err := new(checker).load(config)
	if err != nil {
		return nil, err
	}
	return r.File, nil
}

// Compile checks both files and compiles the policy. Its error is Problems, and
// then holds the warnings too. An empty lock means that nothing is pinned.
func Compile(s Source) (*Revision, error) {
	var c checker
	var err error
	if c.catalog, err = catalog.ParseLock(s.Lock); err != nil {
		c.catalog, c.problems = nil, Problems{lockProblem(err)}
	}
	r, err := c.load(s.Config)
	if err != nil {
		return nil, err
	}
	r.Source = s
	return r, nil
}

func (c *checker) load(text []byte) (*Revision, error) {
	root, problem := readYAML(text)
	if problem != nil {
		return nil, append(c.problems, *problem)
	}
	c.file = &File{root: root}
	c.file.Limits.defaults()
	c.decodeFile(c.file)

	r := &Revision{File: c.file, Catalog: c.catalog, accounts: map[string]*policy.Account{}}
	world := policy.World{
		Catalog:      c.catalog,
		Boundaries:   c.file.boundaries(),
		OpenAccounts: c.file.SSO != nil,
		Serves:       func(service string) bool { return c.file.Services[service] != nil },
		Line: func(at Key) int {
			line, _ := c.file.Position(at...)
			return line
		},
	}
	for name, a := range c.file.Accounts {
		r.accounts[name] = &policy.Account{ID: name, Groups: a.Groups, Roles: a.Roles, Attributes: a.Attributes}
		world.Accounts = append(world.Accounts, r.accounts[name])
	}
	var problems []policy.Problem
	r.Policy, problems = policy.Compile(c.file.Spec, world)
	for _, p := range problems {
		c.report(p)
	}

	c.problems.sort()
	if r.Policy == nil || slices.ContainsFunc(c.problems, func(p Problem) bool { return !p.Warning }) {
		return nil, c.problems
	}
	r.Warnings = c.problems
	return r, nil
}

func (*File) check(c *checker, _ Key) {
	c.checkServiceNames()
	c.checkPages()
	c.checkValues()
	c.checkWaits()
	if c.catalog != nil {
		c.checkLock()
		c.retireNative()
		c.bindTasks()
	}
}

func (a *Account) check(c *checker, at Key) {
	c.plainName(last(at), at)
	for i, name := range a.Groups {
		c.plainName(name, at.At("groups", i))
	}
	for i, name := range a.Roles {
		c.plainName(name, at.At("roles", i))
	}
	c.attributeNames(a.Attributes, at.At("attributes"))
}

func (c *checker) attributeNames(attributes map[string]string, at Key) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if name == "id" || name == "groups" || name == "roles" {
			c.fail(at.At(name), fmt.Sprintf("account.%s already has a meaning", name), "Give the attribute another name.")
		}
	}
}

// IsPlainName reports whether a pattern could tell a name from others.
func IsPlainName(name string) bool {
	return name != "" && strings.TrimSpace(name) == name && !strings.ContainsFunc(name, func(r rune) bool { return r == '*' || !strconv.IsPrint(r) })
}

func (c *checker) plainName(name string, at Key) {
	if !IsPlainName(name) {
		c.fail(at, fmt.Sprintf("%q cannot be a name", name), "Leave out *, invisible characters and spaces at either end.")
	}
}
