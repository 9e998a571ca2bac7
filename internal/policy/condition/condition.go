// Package condition compiles and evaluates the CEL of a rule's `when`, with
// exact numbers and errors that never quote what they were given.
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/postern/postern/internal/spelling"
)

const (
	// MaxLength is the longest condition, in characters.
	MaxLength = 10_000
	// MaxCost bounds a condition that loops, in CEL's units: about one for each
	// operation and for each ten characters read.
	MaxCost = 1_000_000
)

// Condition is a compiled `when`. It is safe for concurrent use.
type Condition struct {
	program cel.Program
	survey
}

// Fault is something wrong with a condition.
type Fault struct {
	Message, Remedy string
	Warning         bool
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		ext.Strings(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(MaxLength),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for _, v := range variables {
		options = append(options, cel.Variable(v.name, v.kind))
	}
	return cel.NewEnv(slices.Concat(options, exactFunctions(), []cel.EnvOption{cel.CustomTypeAdapter(adapter{})})...)
})

// Compile gives a condition, or nil and what is wrong with it.
func Compile(text string) (*Condition, []Fault) {
	env, err := environment()
	if err != nil {
		return nil, []Fault{{Message: "conditions are unavailable: " + err.Error()}}
	}
	tree, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	c := &Condition{survey: surveyOf(tree.NativeRep().Expr())}
	literals, err := loosenLiterals(tree.NativeRep(), text)
	if err != nil {
		return nil, []Fault{{Message: err.Error(), Remedy: "Write it with fewer digits."}}
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, explain(issues)
	}
	if kind := tree.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, []Fault{{Message: "the condition is not true or false", Remedy: "Compare it with something."}}
	}
	if c.faults != nil {
		return nil, c.faults
	}
	makeExact(tree.NativeRep(), literals)

	options := []cel.ProgramOption{cel.OptimizeRegex(interpreter.MatchesRegexOptimization)}
	if c.loops {
		// Without a loop each operation runs once, and the limit on input bounds the work.
		options = append(options, cel.CostLimit(MaxCost), cel.CostTracking(exactCost{}))
	}
	if c.program, err = env.Program(tree, options...); err != nil {
		return nil, []Fault{{Message: "the condition cannot be used: " + err.Error(), Remedy: "Simplify it."}}
	}
	return c, nil
}

// explain gives CEL's first complaint; those after it mostly follow from it.
func explain(issues *cel.Issues) []Fault {
	first := issues.Errors()[0]
	if _, rest, ok := strings.Cut(first.Message, "undeclared reference to '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		var names []string
		for _, v := range variables {
			names = append(names, v.name)
		}
		return []Fault{{
			Message: fmt.Sprintf("the condition uses %q, which is not a variable or function", name),
			Remedy:  spelling.Suggest(name, names, "Arguments are written input.NAME, and text goes in quotes."),
		}}
	}
	return []Fault{{
		Message: fmt.Sprintf("the condition is not valid at its character %d: %s", first.Location.Column()+1, first.Message),
		Remedy:  `Conditions are CEL, such as input.amount > 100 && !("finance" in account.groups).`,
	}}
}

// Reads reports whether the condition uses a variable.
func (c *Condition) Reads(variable string) bool { return slices.Contains(c.roots, variable) }

// Holds evaluates the condition.
func (c *Condition) Holds(f *Facts) (bool, error) {
	out, _, err := c.program.Eval(f)
	if err != nil {
		return false, c.sanitize(err)
	}
	holds, ok := out.(types.Bool)
	if !ok {
		return false, errors.New("its result is not true or false")
	}
	return bool(holds), nil
}

// sanitize rewords CEL's errors, which can quote a value that must be withheld.
func (c *Condition) sanitize(err error) error {
	if stopped, ok := errors.AsType[interpreter.EvalCancelledError](err); ok {
		if stopped.Message == errRange.Error() {
			return errRange
		}
		return errors.New("the input is too large for it")
	}
	if errors.Is(err, errSubtree) {
		return errSubtree
	}
	if key, ok := strings.CutPrefix(err.Error(), "no such key: "); ok {
		for _, u := range c.uses {
			if u.path[len(u.path)-1] == key {
				return errors.New(u.String() + " is missing")
			}
		}
	}
	return errors.New("a value is missing, or not of the type or form that it expects")
}
