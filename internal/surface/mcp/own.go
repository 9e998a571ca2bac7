package mcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

// ownTool is a tool that Postern answers itself. Its schema is one flat object
// of plain types, which is all that every model provider accepts.
type ownTool struct {
	name, title, description string
	annotations              string
	arguments                []ownArgument
	run                      func(ctx context.Context, x *exchange, arguments map[string]string)
}

// ownArgument is an argument of JSON type kind. Run gets a string's text, and any other value as it was written.
type ownArgument struct {
	name, kind, description string
	required                bool
}

var ownTools = []ownTool{{
	name:  "postern_status",
	title: "Status of an earlier call",
	description: "Tells what became of an earlier tool call (pending, running, succeeded, failed, indeterminate or refused) " +
		"and returns its result if one is stored. It never runs anything. Give either command or key.",
	annotations: `{"readOnlyHint":true,"openWorldHint":false}`,
	arguments: []ownArgument{
		{name: "command", kind: "string", description: "The command id that Postern named in an earlier answer."},
		{name: "key", kind: "string", description: "The request key that the call was sent with."},
	},
	run: runStatus,
}, {
	name:  "postern_resume",
	title: "Run a held call",
	description: "Runs a call that Postern is holding, with the input it was made with, and returns its result. Use it only when " +
		"an earlier answer told you to: after an approval, or to repeat a suspected duplicate on purpose. A command runs at most once.",
	annotations: `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":true}`,
	arguments: []ownArgument{
		{name: "command", kind: "string", description: "The id of the held command.", required: true},
		{name: "wait", kind: "number", description: "Seconds to wait for a person's answer, at most 50. By default it does not wait."},
	},
	run: runResume,
}, cancelTool}

func runStatus(ctx context.Context, x *exchange, arguments map[string]string) {
	lookup := gate.Lookup{Caller: x.caller, Command: arguments["command"], Key: arguments["key"]}
	if (lookup.Command == "") == (lookup.Key == "") {
		x.invalidCall("Give either command or key.")
		return
	}
	reply, err := x.gate.Status(ctx, lookup)
	if err != nil {
		x.refuseCall(gate.AsRefusal(err))
		return
	}
	var result []byte
	switch summary := describe(&reply); {
	case reply.Result == nil:
		result = textResult(summary, false)
	case reply.Fault && reply.Untrusted:
		result = asData(textResult(summary+" The service answered with this error: "+string(reply.Result), true))
	case reply.Fault:
		result = textResult(summary+" The service answered with this error: "+string(reply.Result), true)
	default:
		result = x.client.toolResult(&reply)
		content := append([]byte{'['}, textBlock(summary+" Its stored result follows.")...)
		for block := range payload.Elements(payload.Get(result, "content")) {
			content = append(append(content, ','), block...)
		}
		result = payload.Set(result, "content", append(content, ']'))
	}
	x.result(withWarning(withMeta(result, metaStatus, commandFacts(&reply)), reply.Warning))
}

func runResume(ctx context.Context, x *exchange, arguments map[string]string) {
	wait, problem := surface.Wait(arguments["wait"])
	if problem != "" {
		x.invalidCall(problem)
		return
	}
	reply, err := x.gate.Resume(ctx, gate.Lookup{Caller: x.caller, Command: arguments["command"], Wait: wait}, x.progress())
	x.answerCall(&reply, err, true)
}

func (t *ownTool) appendDefinition(dst []byte) []byte {
	dst = surface.Member(append(dst, '{'), "name", t.name)
	dst = surface.Member(dst, "title", t.title)
	dst = surface.Member(dst, "description", t.description)
	dst = append(dst, `,"inputSchema":{"type":"object","properties":{`...)
	var required []byte
	for _, argument := range t.arguments {
		dst = surface.Member(append(surface.Name(dst, argument.name), '{'), "type", argument.kind)
		dst = append(surface.Member(dst, "description", argument.description), '}')
		if argument.required {
			required = payload.AppendString(append(required, ','), argument.name)
		}
	}
	dst = append(dst, '}')
	if required != nil {
		dst = append(append(append(dst, `,"required":[`...), required[1:]...), ']')
	}
	return append(dst, `},"annotations":`+t.annotations+`}`...)
}

func (t *ownTool) call(ctx context.Context, x *exchange) {
	if arguments, problem := t.read(x.arguments); problem != "" {
		x.invalidCall(problem)
	} else {
		t.run(ctx, x, arguments)
	}
}

// read checks the arguments. Null and "" count as absent, since models fill in every argument when made to.
func (t *ownTool) read(raw []byte) (arguments map[string]string, problem string) {
	if raw != nil && (!isObject(raw) || payload.Check(raw) != nil) {
		return nil, "The arguments must be a JSON object with no name twice."
	}
	arguments = map[string]string{}
	for name, value := range payload.Members(raw) {
		i := slices.IndexFunc(t.arguments, func(a ownArgument) bool { return a.name == string(name) })
		if i < 0 {
			return nil, fmt.Sprintf("%s has no argument %.64q.", t.name, name)
		}
		if surface.Input(value) == nil {
			continue
		}
		text, isString := payload.String(value)
		if isString != (t.arguments[i].kind == "string") {
			return nil, fmt.Sprintf("The argument %s must be of type %s.", name, t.arguments[i].kind)
		}
		if !isString {
			text = string(value)
		}
		arguments[string(name)] = text
	}
	for _, argument := range t.arguments {
		if argument.required && arguments[argument.name] == "" {
			return nil, fmt.Sprintf("%s needs the argument %s.", t.name, argument.name)
		}
	}
	return arguments, ""
}
