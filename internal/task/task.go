// Package task holds named sets of tools. A task says what a name stands for,
// never who may call it. It does no I/O.
package task

import (
	"slices"
	"strings"
	"sync"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
)

// Task is a set of tool names, each bound to an exact version. It never changes.
type Task struct {
	Search   bool       // its tools are searched for, not listed
	Bindings []*Binding // by name
}

// Binding is one tool of a task.
type Binding struct {
	Name        string
	Description string // empty for the pinned one
	Checkpoint  *catalog.Checkpoint

	indexOnce sync.Once
	index     index
}

// New makes a task of bindings, whose names must differ.
func New(bindings []*Binding, search bool) *Task {
	slices.SortFunc(bindings, func(a, b *Binding) int { return strings.Compare(a.Name, b.Name) })
	return &Task{Search: search, Bindings: bindings}
}

// Resolve gives the version that a tool name stands for, or nil.
func (t *Task) Resolve(name string) *catalog.Checkpoint {
	i, found := slices.BinarySearchFunc(t.Bindings, name, func(b *Binding, name string) int { return strings.Compare(b.Name, name) })
	if !found {
		return nil
	}
	return t.Bindings[i].Checkpoint
}

// Reword puts the task's own words into the checkpoint's tool object.
func (b *Binding) Reword(tool []byte) []byte {
	if b.Name != b.Checkpoint.Tool {
		tool = payload.Set(tool, "name", payload.AppendString(nil, b.Name))
	}
	if b.Description != "" {
		tool = payload.Set(tool, "description", payload.AppendString(nil, b.Description))
	}
	return tool
}
