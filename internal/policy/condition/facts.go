package condition

import (
	"encoding/json"
	"errors"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/postern/postern/internal/payload"
)

// Facts is all that a condition can see.
type Facts struct {
	Input      any // a tree from payload.Parse, of which any part may be a *payload.Lazy
	Resource   string
	Subtree    bool // Resource stands for all below it too
	Checkpoint string

	Account       string
	Groups, Roles []string
	Attributes    map[string]string

	Agent, Declared, Device string

	Via          string
	Path, Labels []string
	Time         time.Time
}

// A test of the subtree's own name would say nothing of what lies below it.
var errSubtree = errors.New("it tests the resource, and this call stands for many because it leaves out an argument")

var variables = []struct {
	name  string
	kind  *cel.Type
	value func(*Facts) any
}{
	{"input", cel.MapType(cel.StringType, cel.DynType), func(f *Facts) any { return f.Input }},
	{"resource", cel.StringType, func(f *Facts) any {
		if f.Subtree {
			return types.WrapErr(errSubtree)
		}
		return f.Resource
	}},
	{"account", cel.MapType(cel.StringType, cel.DynType), func(f *Facts) any {
		account := make(map[string]any, len(f.Attributes)+3)
		for name, value := range f.Attributes {
			account[name] = value
		}
		account["id"], account["groups"], account["roles"] = f.Account, f.Groups, f.Roles
		return account
	}},
	{"originator", cel.MapType(cel.StringType, cel.StringType), func(f *Facts) any {
		return map[string]string{"agent": f.Agent, "declared": f.Declared, "device": f.Device}
	}},
	{"checkpoint", cel.StringType, func(f *Facts) any { return f.Checkpoint }},
	{"via", cel.StringType, func(f *Facts) any { return f.Via }},
	{"path", cel.ListType(cel.StringType), func(f *Facts) any { return f.Path }},
	{"labels", cel.ListType(cel.StringType), func(f *Facts) any { return f.Labels }},
	{"time", cel.TimestampType, func(f *Facts) any { return f.Time.UTC() }},
}

// ResolveName makes Facts a CEL activation.
func (f *Facts) ResolveName(name string) (any, bool) {
	for _, v := range variables {
		if v.name == name {
			return v.value(f), true
		}
	}
	return nil, false
}

// Parent makes Facts a CEL activation.
func (*Facts) Parent() interpreter.Activation { return nil }

// adapter shows input to CEL piece by piece, as it is read, with exact numbers.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case *payload.Lazy:
		return a.NativeToValue(v.Tree())
	case json.Number:
		n, err := parseNumber(string(v))
		if err != nil {
			// An error value would count as merely unequal inside a list. This ends
			// the evaluation, as CEL's own cost limit does, and Eval recovers it.
			panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: errRange.Error()})
		}
		return n
	case map[string]any:
		return types.NewStringInterfaceMap(a, v)
	case []any:
		return types.NewDynamicList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}
