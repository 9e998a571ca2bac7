package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// maxTrace is the most records of one trace that are drawn.
const maxTrace = 50_000

// ErrLongTrace means that a trace has too many records to be drawn.
var ErrLongTrace = fmt.Errorf("this trace has more than %d records; list them with `postern audit list --trace`", maxTrace)

// A Call is one command of a trace, with the commands that its service made for it. Its entry is the decision
// that counts, with the place, time, outcome and code of the last record that ended it.
type Call struct {
	Entry
	Calls []*Call `json:"calls"`
}

// Trace gives the calls of the trace that id names, or that the command id belongs to, as trees in order of their start.
func (l *Log) Trace(ctx context.Context, id string) (roots []*Call, err error) {
	if id == "" {
		return nil, errors.New("name a trace or a command")
	}
	for e, err := range l.Search(ctx, Filter{Command: id, Limit: 1}) {
		if err != nil {
			return nil, err
		}
		id = cmp.Or(e.Trace, id)
	}
	byCommand, count := map[string]*Call{}, 0
	for e, err := range l.Search(ctx, Filter{Trace: id}) {
		if count++; err != nil || count > maxTrace {
			return nil, cmp.Or(err, ErrLongTrace)
		}
		switch call, parent := byCommand[e.Command], byCommand[e.Parent]; {
		case call != nil && (e.Kind == Outcome || e.Action == "command.settle"): // one that another node or an operator wrote tells no more
			call.Index, call.Time, call.Kind, call.Outcome, call.Code = e.Index, e.Time, Outcome, e.Outcome, e.Code
			call.Damaged = call.Damaged || e.Damaged
		case e.Kind == Admin || !slices.Contains([]string{"invoke", "resume"}, e.Action):
		case call != nil:
			if call.Kind != Outcome && call.Outcome != "allowed" { // once it has left, a retry that is refused changes nothing
				call.Entry = e
			}
		case parent != nil:
			byCommand[e.Command] = &Call{Entry: e}
			parent.Calls = append(parent.Calls, byCommand[e.Command])
		default:
			byCommand[e.Command] = &Call{Entry: e}
			roots = append(roots, byCommand[e.Command])
		}
	}
	return roots, nil
}
