package gate

import (
	"cmp"
	"context"

	"github.com/postern/postern/internal/task"
)

// enterTask narrows a request to the task that it names, or that its delegation
// is limited to. A task gives nothing: it is one more part of the scope.
func (r *request) enterTask() error {
	limit := r.caller.Scope.Task()
	name := cmp.Or(r.Task, limit)
	switch t := r.state.revision.Tasks[name]; {
	case name == "":
		return nil
	case t == nil:
		return unknownTask("unknown_task")
	case limit != "" && name != limit:
		return unknownTask("other_task")
	default:
		r.task, r.caller.Scope = t.Bound, r.caller.Scope.Through(name)
		r.caller.Path = throughTask(r.caller.Path, name)
		return nil
	}
}

// throughTask puts a task into a path, ahead of the surface that ends it.
func throughTask(path []string, name string) []string {
	if last := len(path) - 1; name != "" {
		return append(path[:last:last], "task:"+name, path[last])
	}
	return path
}

func unknownTask(reason string) *Refusal {
	return refuse(UnknownCheckpoint, "No such task is available to this agent. Check the address, and the task that its token is limited to.").because(reason)
}

// bindings returns the tools of the request's task that its caller may see.
func (g *Gate) bindings(ctx context.Context, r *request) (visible []*task.Binding) {
	offered := g.offered(ctx, r)
	for _, b := range r.task.Bindings {
		if r.state.revision.Policy.Lists(&r.caller, b.Checkpoint) && offered(b.Checkpoint) {
			visible = append(visible, b)
		}
	}
	return visible
}

func (r *request) listBindings(bindings []*task.Binding) []Listed {
	listed := make([]Listed, len(bindings))
	for i, b := range bindings {
		c := b.Checkpoint
		listed[i] = Listed{Checkpoint: c.Ref(), Effect: string(c.Effect), Risk: string(c.Risk), Tool: b.Reword(listing(r, c)), Searched: r.task.Search}
	}
	return listed
}

// Search returns up to limit of a task's tools that match a query, best first and
// after skipping some, and how many match in all. It finds only what List would give.
func (g *Gate) Search(ctx context.Context, caller Caller, query string, skip, limit int) (page []Listed, total int, err error) {
	r := g.newRequest(Call{Caller: caller}, "list")
	defer r.release()
	searchable := func(_ context.Context, r *request) error {
		if r.task == nil || !r.task.Search {
			return unknown("no_search")
		}
		return nil
	}
	if err := g.govern(ctx, r, g.limit, searchable, g.allow); err != nil {
		return nil, 0, err
	}
	found := task.Rank(g.bindings(ctx, r), query)
	rest := found[min(skip, len(found)):]
	return r.listBindings(rest[:min(limit, len(rest))]), len(found), nil
}
