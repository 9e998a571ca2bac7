// Package rest is the HTTP API under /v1.
package rest

import (
	"io"
	"net/http"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/surface"
)

const name = "http"

type api struct{ gate *gate.Gate }

// Register adds the API's routes to mux.
func Register(mux *http.ServeMux, g *gate.Gate) {
	a := api{g}
	route := func(method, path string, handler http.HandlerFunc) {
		mux.HandleFunc(method+" "+path, handler)
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			surface.ProblemWith(w, http.StatusMethodNotAllowed, &gate.Refusal{Code: "method_not_allowed", Message: "Use " + method + " here. Nothing ran."})
		})
	}
	route(http.MethodPost, "/v1/invoke", a.invoke)
	route(http.MethodGet, "/v1/checkpoints", a.checkpoints)
	route(http.MethodGet, "/v1/commands", a.status)
	route(http.MethodGet, "/v1/commands/{id}", a.status)
	route(http.MethodPost, "/v1/commands/{id}/resume", a.resume)
	route(http.MethodPost, "/v1/commands/{id}/cancel", a.cancel)
	route(http.MethodPost, "/v1/services/{service}/checkpoints", a.publish)
	route(http.MethodGet, "/v1/openapi.json", describe)
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
		surface.ProblemWith(w, http.StatusNotFound, &gate.Refusal{Code: "not_found", Message: "The API has no such path. Calls go to POST /v1/invoke. Nothing ran."})
	})
}

func (a api) invoke(w http.ResponseWriter, r *http.Request) {
	call := gate.Call{Caller: surface.Caller(r, name)}
	body, refusal := surface.ReadBody(r, a.gate, call.Caller)
	if refusal != nil {
		// The answer goes first, and then the caller may finish sending.
		control := http.NewResponseController(w)
		drain := refusal.Code == gate.TooLarge && r.Header.Get("Expect") == "" && control.EnableFullDuplex() == nil
		refuse(w, refusal)
		if drain && control.Flush() == nil {
			_, _ = io.CopyN(io.Discard, r.Body, surface.Drain)
		}
		return
	}
	if problem := readCall(&call, r.Header, body); problem != "" {
		refuse(w, surface.Refuse(r, a.gate, call.Caller, gate.InvalidInput, problem))
		return
	}
	reply, err := a.gate.Invoke(r.Context(), call)
	answer(w, r, &reply, surface.Outcome(&reply, err))
}

func (a api) resume(w http.ResponseWriter, r *http.Request) {
	lookup := gate.Lookup{Caller: surface.Caller(r, name), Command: r.PathValue("id")}
	body, refusal := surface.ReadBody(r, a.gate, lookup.Caller)
	if refusal == nil && !isEmpty(body) {
		refusal = surface.Refuse(r, a.gate, lookup.Caller, gate.InvalidInput, "A command is resumed with the input that it was made with. Send no body.")
	}
	var problem string
	if lookup.Wait, problem = surface.Wait(r.URL.Query().Get("wait")); refusal == nil && problem != "" {
		refusal = surface.Refuse(r, a.gate, lookup.Caller, gate.InvalidInput, problem)
	}
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	reply, err := a.gate.Resume(r.Context(), lookup, nil)
	answer(w, r, &reply, surface.Outcome(&reply, err))
}

func (a api) cancel(w http.ResponseWriter, r *http.Request) {
	reply, err := a.gate.Cancel(r.Context(), gate.Lookup{Caller: surface.Caller(r, name), Command: r.PathValue("id")})
	if err != nil {
		refuse(w, gate.AsRefusal(err))
		return
	}
	answer(w, r, &reply, nil)
}

func (a api) status(w http.ResponseWriter, r *http.Request) {
	lookup := gate.Lookup{Caller: surface.Caller(r, name), Command: r.PathValue("id")}
	if lookup.Command == "" {
		keys := r.URL.Query()["key"]
		if len(keys) != 1 || keys[0] == "" {
			refuse(w, surface.Refuse(r, a.gate, lookup.Caller, gate.InvalidInput, "Name one command: /v1/commands/ID, or /v1/commands?key=KEY."))
			return
		}
		lookup.Key = keys[0]
	}
	w.Header().Set("Cache-Control", "no-store")
	reply, err := a.gate.Status(r.Context(), lookup)
	if err != nil {
		refuse(w, gate.AsRefusal(err))
		return
	}
	answer(w, r, &reply, nil)
}

func (a api) checkpoints(w http.ResponseWriter, r *http.Request) {
	listed, err := a.gate.List(r.Context(), surface.Caller(r, name))
	if err != nil {
		refuse(w, gate.AsRefusal(err))
		return
	}
	buffer := surface.NewBuffer()
	defer buffer.Release()
	body := append(buffer.Bytes, `{"checkpoints":[`...)
	for i, entry := range listed {
		if i > 0 {
			body = append(body, ',')
		}
		body = surface.Member(append(body, '{'), "checkpoint", entry.Checkpoint)
		body = surface.Member(body, "effect", entry.Effect)
		body = surface.Member(body, "risk", entry.Risk)
		body = append(append(surface.Name(body, "tool"), entry.Tool...), '}')
	}
	buffer.Bytes = append(body, "]}\n"...)
	w.Header().Set("Cache-Control", "no-store")
	surface.JSON(w, http.StatusOK, buffer.Bytes)
}

// answer sends a command, or else the refusal.
func answer(w http.ResponseWriter, r *http.Request, reply *gate.Reply, refusal *gate.Refusal) {
	surface.Warn(w, reply.Warning)
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	buffer := surface.NewBuffer()
	defer buffer.Release()
	body := surface.Member(append(buffer.Bytes, '{'), "command", reply.Command)
	body = surface.Member(body, "status", string(reply.Status))
	body = surface.Member(body, "checkpoint", reply.Checkpoint)
	body = surface.Member(body, "trace", reply.Trace)
	body = surface.Member(body, "code", string(reply.Code))
	body = surface.Member(body, "detail", reply.Message)
	if reply.Fault {
		body = append(surface.Name(body, "fault"), "true"...)
	}
	if reply.Untrusted {
		body = append(surface.Name(body, "untrusted"), "true"...)
	}
	if reply.Result != nil {
		body = append(surface.Name(body, "result"), reply.Result...)
	}
	buffer.Bytes = append(body, "}\n"...)
	if reply.Replayed && r.Method == http.MethodPost {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	surface.JSON(w, http.StatusOK, buffer.Bytes)
}

func refuse(w http.ResponseWriter, refusal *gate.Refusal) {
	status := refusal.Code.HTTPStatus()
	if status != http.StatusAccepted {
		surface.Problem(w, refusal)
		return
	}
	// A continuation is no problem: it has the shape of a command that has not ended.
	body := surface.Facts([]byte{'{'}, refusal)
	body = surface.Member(body, "status", string(refusal.Status))
	body = surface.Member(body, "detail", refusal.Message)
	if refusal.Command != "" {
		w.Header().Set("Location", "/v1/commands/"+refusal.Command)
	}
	surface.JSON(w, status, append(body, "}\n"...))
}
