package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

// questions returns a service's requests as its caller may see them.
func (g *Gate) questions(ctx context.Context, r *request, requests []byte) (shown []byte, _ *Refusal) {
	service, count := r.checkpoint.Service, 0
	for key, request := range payload.Members(requests) {
		method, _ := payload.String(payload.Get(request, "method"))
		kind, params := capabilityOf[method], payload.Get(request, "params")
		mode, _ := payload.String(payload.Get(params, "mode"))
		switch count++; {
		case count > 64 || kind == "" || g.scrubber(r).Text(string(key)) != string(key):
			return nil, decline("bad_request", "the request is not one that Postern relays")
		case !slices.Contains(r.state.revision.Services[service].MayAsk, kind):
			return nil, decline("may_not_ask", "%s may not ask for %s, which an operator can add to its may_ask", service, kind)
		case !r.canAnswer(kind) || mode == "url" && payload.Get(r.Client.Capabilities, kind, mode) == nil:
			return nil, decline("not_supported", "the caller does not support this kind of %s", kind)
		case kind == "roots":
			params = nil
		default:
			var err error
			if params, err = g.filter(ctx, r, ending{result: target.Result{Body: payload.Set(params, "_meta", []byte("{}"))}, prose: true}); err != nil {
				return nil, decline("withheld", "the request could quote fields that the caller may not see")
			}
		}
		switch kind {
		case "elicitation":
			params = preface(params, "message", service+" asks: ")
		case "sampling": // with includeContext, the client would add what other services have said
			params = preface(payload.Delete(params, "includeContext"), "systemPrompt", "[Requested by the service "+service+"] ")
		}
		request = payload.Set(payload.Set(nil, "method", payload.AppendString(nil, method)), "params", r.fromService(params))
		shown = payload.Set(shown, string(key), request)
	}
	if shown == nil {
		return nil, decline("bad_request", "the request is not one that Postern relays")
	}
	return shown, nil
}

func preface(params []byte, member, words string) []byte {
	text, _ := payload.String(payload.Get(params, member))
	return payload.Set(params, member, payload.AppendString(nil, strings.TrimSpace(words+text)))
}

// fromService replaces the _meta of params with the name of their source, and its mark.
func (r *request) fromService(params []byte) []byte {
	return r.marked(payload.Set(params, "_meta", payload.Set(nil, "postern/service", payload.AppendString(nil, r.checkpoint.Service))))
}
