package policy

import (
	"slices"

	"github.com/postern/postern/internal/catalog"
)

// Task names the task that the scope is limited to, if any.
func (s *CompiledScope) Task() string {
	if s == nil {
		return ""
	}
	return s.scope.Task
}

// Through narrows a scope that has no task to one.
func (s CompiledScope) Through(task string) *CompiledScope {
	s.scope.Task = task
	return &s
}

// Serves reports whether a version can be called at all within the scope. Only a
// task that holds a retired one keeps it so.
func (s *CompiledScope) Serves(cp *catalog.Checkpoint) bool {
	return !cp.Retired || slices.Contains(cp.Tasks, s.Task())
}
