package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
	"github.com/postern/postern/internal/task"
)

// Task is a named set of tools with its own MCP endpoint.
type Task struct {
	Tools       map[string]TaskTool `yaml:"tools"`
	Checkpoints []string            `yaml:"checkpoints"` // patterns, whose exact versions `pin` keeps in the lock file
	Search      bool                `yaml:"search"`

	Bound *task.Task `yaml:"-"` // nil without a lock file
}

// TaskTool is a version under the task's own name and description.
type TaskTool struct {
	Checkpoint  string `yaml:"checkpoint" short:"true"`
	Description string `yaml:"description"`
}

var (
	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	exactRef = regexp.MustCompile(`^(.+)@[1-9][0-9]*$`)
)

func (t *Task) check(c *checker, at Key) {
	if !policy.SimpleName.MatchString(last(at)) {
		c.fail(at, fmt.Sprintf("%q cannot be a task's name", last(at)), "Use up to 64 letters, digits, hyphens, underscores and dots.")
	}
	if t.Tools == nil && t.Checkpoints == nil {
		c.fail(at, "the task "+last(at)+" has no tools", `Add tools: {NAME: SERVICE/NAME@1}, or checkpoints: ["SERVICE/*"].`)
	}
	for name, tool := range t.Tools {
		if !toolName.MatchString(name) || strings.HasPrefix(strings.ToLower(name), "postern_") {
			c.fail(at.At("tools", name), fmt.Sprintf("%q cannot be a tool's name", name), "Use up to 64 letters, digits, hyphens and underscores, and do not start with postern_.")
		}
		if !exactRef.MatchString(tool.Checkpoint) {
			c.fail(at.At("tools", name), "the tool "+name+" must be bound to an exact version", "Write SERVICE/NAME@VERSION, as `postern pin` shows it. First versions are @1.")
		}
	}
}

// Selects reports whether a checkpoint comes into the task by its patterns: it
// matches one, and no version of it is named under tools.
func (t *Task) Selects(cp *catalog.Checkpoint) bool {
	if cp.Kind.IsProse() || !slices.ContainsFunc(t.Checkpoints, func(p string) bool { return resource.Glob(p, cp.ID()) }) {
		return false
	}
	for _, tool := range t.Tools {
		if strings.HasPrefix(tool.Checkpoint, cp.ID()+"@") {
			return false
		}
	}
	return true
}

// bindTasks turns the lock file's catalog into the one that serves. There each
// version names the tasks that can call it and, if it is retired, has the settings
// that such a call is held to.
func (c *checker) bindTasks() {
	if len(c.file.Tasks) == 0 {
		for _, cp := range c.catalog.Versions() { // just parsed, and not yet in use
			cp.Tasks = nil
		}
		return
	}
	pins, tools, holders := c.catalog, map[string]map[string]TaskTool{}, map[string][]string{}
	for name, t := range c.file.Tasks {
		tools[name] = c.taskTools(name, t)
		for _, tool := range tools[name] {
			holders[tool.Checkpoint] = append(holders[tool.Checkpoint], name)
		}
	}
	c.derive(func(cp *catalog.Checkpoint) {
		if cp.Tasks = holders[cp.Ref()]; !cp.Retired || cp.Tasks == nil {
			return
		}
		if held, err := cp.Hold(pins.ByID(cp.ID())); err == nil {
			cp.Settings = held
		} else {
			c.warn(Key{"tasks", slices.Min(cp.Tasks)}, fmt.Sprintf("%s is retired, and no task can call it: %v", cp.Ref(), err), "Move the task to the current version.")
			cp.Tasks = nil
		}
	})
	for name, t := range c.file.Tasks {
		var bindings []*task.Binding
		for own, tool := range tools[name] {
			bindings = append(bindings, &task.Binding{Name: own, Description: tool.Description, Checkpoint: c.catalog.ByRef(tool.Checkpoint)})
		}
		t.Bound = task.New(bindings, t.Search)
		for _, lag := range t.Behind(name, pins) {
			c.warn(Key{"tasks", name}, lag.Message, lag.Remedy)
		}
	}
}

func (c *checker) derive(edit func(*catalog.Checkpoint)) {
	if derived, err := c.catalog.Derive(edit); err != nil {
		c.problems = append(c.problems, lockProblem(err))
	} else {
		c.catalog = derived
	}
}

// taskTools gives a task's tools by name, those from its patterns included.
func (c *checker) taskTools(name string, t *Task) map[string]TaskTool {
	at, tools := Key{"tasks", name}, map[string]TaskTool{}
	var refs, ids []string
	for _, cp := range c.catalog.Versions() {
		if c.file.Services[cp.Service] == nil || cp.Kind.IsProse() {
			continue
		}
		if refs = append(refs, cp.Ref()); slices.Contains(cp.Tasks, name) && t.Selects(cp) {
			if other, taken := tools[cp.Tool]; taken {
				c.fail(at, fmt.Sprintf("%s and %s have the same tool name", other.Checkpoint, cp.Ref()), "Name one of them under tools.")
			}
			tools[cp.Tool], ids = TaskTool{Checkpoint: cp.Ref()}, append(ids, cp.ID())
		}
	}
	for own, tool := range t.Tools {
		switch other, taken := tools[own]; {
		case !exactRef.MatchString(tool.Checkpoint):
		case !slices.Contains(refs, tool.Checkpoint):
			c.fail(at.At("tools", own), tool.Checkpoint+" is not a pinned tool", spelling.Suggest(tool.Checkpoint, refs, "Run `postern pin` if it is new."))
		case taken:
			c.fail(at.At("tools", own), "this is already the name of "+other.Checkpoint+" in the task", "Choose another name.")
		default:
			tools[own], ids = tool, append(ids, c.catalog.ByRef(tool.Checkpoint).ID())
		}
	}
	for i, pattern := range t.Checkpoints {
		if !slices.ContainsFunc(ids, func(id string) bool { return resource.Glob(pattern, id) }) {
			c.warn(at.At("checkpoints", i), fmt.Sprintf("%q has brought no tool into the task", pattern), "Write it as SERVICE/NAME with no version, and run `postern pin`.")
		}
	}
	return tools
}

// Behind tells where a task is bound to a version that a later one follows.
func (t *Task) Behind(name string, pins *catalog.Catalog) (lags Problems) {
	lag := func(cp *catalog.Checkpoint) string {
		if cp == nil || pins.ByID(cp.ID()) == nil || pins.ByID(cp.ID()).Version <= cp.Version {
			return ""
		}
		return fmt.Sprintf("%s (now @%d)", cp.Ref(), pins.ByID(cp.ID()).Version)
	}
	behind := "the task " + name + " is behind: it holds "
	for _, own := range slices.Sorted(maps.Keys(t.Tools)) {
		if text := lag(pins.ByRef(t.Tools[own].Checkpoint)); text != "" {
			lags = append(lags, Problem{Message: behind + text, Remedy: "To move it, change the version of its tool " + own + "."})
		}
	}
	var selected []string
	for _, cp := range pins.Versions() {
		if text := lag(cp); text != "" && slices.Contains(cp.Tasks, name) && t.Selects(cp) {
			selected = append(selected, text)
		}
	}
	if selected != nil {
		lags = append(lags, Problem{Message: behind + strings.Join(selected, ", "), Remedy: "To move it, run `postern pin --move " + name + "`."})
	}
	return lags
}
