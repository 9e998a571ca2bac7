package mcp

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

// askReview is the name of Postern's own entry among a result's input requests.
const askReview = "postern/review"

var cancelTool = ownTool{
	name:        "postern_cancel",
	title:       "Withdraw a held call",
	description: "Withdraws a call that Postern is holding, such as one that waits for approval, so that it never runs. It cannot stop or undo a call that has started.",
	annotations: `{"readOnlyHint":false,"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}`,
	arguments:   []ownArgument{{name: "command", kind: "string", description: "The id of the held command.", required: true}},
	run: func(ctx context.Context, x *exchange, arguments map[string]string) {
		reply, err := x.gate.Cancel(ctx, gate.Lookup{Caller: x.caller, Command: arguments["command"]})
		if err != nil {
			x.refuseCall(gate.AsRefusal(err))
			return
		}
		x.result(withMeta(textResult(describe(&reply), false), metaStatus, commandFacts(&reply)))
	},
}

// continueCall answers a call that waits for its user, where the client can
// show them the review page. What the client says back approves nothing: it
// only tells whether waiting is worth it.
func (x *exchange) continueCall(ctx context.Context, call *gate.Call, waiting *gate.Refusal) {
	params := surface.Member([]byte(`{"mode":"url"`), "url", waiting.URL)
	params = surface.Member(params, "message", "Postern holds a call to "+call.Tool+call.Prompt+call.URI+" until you have looked at it.")
	answer := payload.Get(x.Params, "inputResponses", askReview)
	switch {
	case x.client.era == legacy && x.canStream():
		params = append(surface.Member(params, "elicitationId", waiting.Command), '}')
		id := payload.AppendString(nil, askReview+"/"+rand.Text())
		x.out.push(mcpwire.AppendEvent(nil, mcpwire.AppendRequest(nil, id, "elicitation/create", params)))
	case x.client.era == modern && answer == nil:
		x.out.reply(http.StatusOK, slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), x.ID,
			[]byte(`,"result":{"resultType":"input_required","inputRequests":{"`+askReview+`":{"method":"elicitation/create","params":`), params, []byte(`}}}}}`)))
		return
	case string(payload.Get(answer, "action")) == `"accept"`:
		// Clients give up after a few quick rounds, so there is one, and it waits.
		reply, err := x.gate.Resume(ctx, gate.Lookup{Caller: x.caller, Command: waiting.Command, Wait: gate.MaxWait}, call.Progress)
		x.answer(call, &reply, err)
		return
	}
	x.answer(call, &gate.Reply{}, waiting)
}

func (x *exchange) answer(call *gate.Call, reply *gate.Reply, err error) {
	if call.Tool == "" {
		x.answerRead(call, reply, err)
	} else {
		x.answerCall(reply, err, call.Key != "")
	}
}

// opensPages reports whether the client has declared URL elicitation.
func (c client) opensPages() bool { return isObject(payload.Get(c.capabilities, "elicitation", "url")) }
