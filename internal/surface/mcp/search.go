package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	searchPage = 10   // tools
	maxQuery   = 1000 // bytes
	maxExcerpt = 240  // characters of a description
	callByName = "postern_call"
)

// searchTools stand in for the list of a task that is searched.
var searchTools = []ownTool{{
	name:  "postern_search",
	title: "Find a tool",
	description: "Finds the tools that you can use, which are too many to list. Start here whenever you need to read or do anything. " +
		"It gives the best matches first. Then get a tool's arguments from postern_describe, and run it with postern_call.",
	annotations: `{"readOnlyHint":true,"openWorldHint":false}`,
	arguments: []ownArgument{
		{name: "query", kind: "string", description: "A few words for what you want to do, such as: create issue. Leave it out to browse."},
		{name: "page", kind: "integer", description: "Which page of ten matches to give. The first is 1."},
	},
	run: runSearch,
}, {
	name:        "postern_describe",
	title:       "Describe a tool",
	description: "Gives the whole description and the input schema of a tool that postern_search found.",
	annotations: `{"readOnlyHint":true,"openWorldHint":false}`,
	arguments:   []ownArgument{{name: "name", kind: "string", description: "The tool's name.", required: true}},
	run:         runDescribe,
}, callByNameTool}

// callByNameTool has no run: unwrap makes it the call that it stands for.
var callByNameTool = ownTool{
	name:        callByName,
	title:       "Call a tool",
	description: "Runs a tool that postern_search found, and returns its result. Read its input schema with postern_describe first.",
	annotations: `{"readOnlyHint":false,"destructiveHint":true}`,
	arguments: []ownArgument{
		{name: "name", kind: "string", description: "The tool's name.", required: true},
		{name: "arguments", kind: "string", description: `The tool's arguments as the text of a JSON object, such as {"id": 7}.`},
	},
}

// unlisted leaves out of a list what is to be searched for, and gives Postern's own tools for it.
func unlisted(listed []gate.Listed) ([]gate.Listed, []ownTool) {
	if len(listed) > 0 && listed[0].Searched {
		return nil, slices.Concat(searchTools, ownTools)
	}
	return listed, ownTools
}

// ownToolNamed finds a tool that Postern answers itself, or gives nil.
func ownToolNamed(name string) *ownTool {
	for _, tools := range [][]ownTool{ownTools, searchTools} {
		for i := range tools {
			if tools[i].name == name && tools[i].run != nil {
				return &tools[i]
			}
		}
	}
	return nil
}

// unwrap turns a postern_call into the call inside it. The schema asks for text,
// since some providers refuse an object with no properties, but models send both.
func unwrap(call *gate.Call) (problem string) {
	outer, object := payload.Cut(call.Input, "arguments")
	if !isObject(object) {
		outer, object = call.Input, nil
	}
	arguments, problem := callByNameTool.read(outer)
	if call.Tool, call.Input = arguments["name"], object; object == nil {
		call.Input = []byte(arguments["arguments"])
	}
	return problem
}

func runSearch(ctx context.Context, x *exchange, arguments map[string]string) {
	page, err := strconv.ParseUint(cmp.Or(arguments["page"], "1"), 10, 16)
	if err != nil || len(arguments["query"]) > maxQuery {
		x.invalidCall(fmt.Sprintf("The page must be a whole number from 1 up, and the query at most %d bytes.", maxQuery))
		return
	}
	page = max(page, 1)
	skip := int(page-1) * searchPage
	found, total, err := x.gate.Search(ctx, x.caller, arguments["query"], skip, searchPage)
	if err != nil {
		x.refuseCall(gate.AsRefusal(err))
		return
	}
	text := fmt.Appendf(nil, `{"total":%d,"tools":[`, total)
	for i, tool := range found {
		if i > 0 {
			text = append(text, ',')
		}
		description, _ := payload.String(payload.Get(tool.Tool, "description"))
		excerpt := fmt.Sprintf("%.*s", maxExcerpt, strings.Join(strings.Fields(description), " "))
		text = append(append(text, `{"name":`...), payload.Get(tool.Tool, "name")...)
		text = append(surface.Member(surface.Member(text, "effect", tool.Effect), "description", excerpt), '}')
	}
	if text = append(text, ']'); skip+len(found) < total {
		text = fmt.Appendf(text, `,"next_page":%d`, page+1)
	} else if total == 0 {
		text = surface.Member(text, "hint", "Try other words, or leave out the query to browse.")
	}
	x.result(textResult(string(text)+"}", false))
}

func runDescribe(ctx context.Context, x *exchange, arguments map[string]string) {
	// A tool's exact name ranks first.
	found, _, err := x.gate.Search(ctx, x.caller, arguments["name"][:min(len(arguments["name"]), maxQuery)], 0, searchPage)
	if err != nil {
		x.refuseCall(gate.AsRefusal(err))
		return
	}
	for _, tool := range found {
		if name, _ := payload.String(payload.Get(tool.Tool, "name")); name == arguments["name"] {
			x.result(textResult(string(tool.Tool), false))
			return
		}
	}
	x.result(textResult("unknown_checkpoint: No tool has this name. Find one with postern_search.", true))
}
