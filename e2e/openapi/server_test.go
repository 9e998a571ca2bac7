// Package openapi tests HTTP APIs behind the built binary. Where it matters, the API judges each request with
// kin-openapi, which shares no code with Postern's own reader.
package openapi

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/postern/postern/e2e/kit"
)

// arrival is a request as the API received it.
type arrival struct {
	*http.Request
	body      string
	operation string // the operationId that the router found
	fault     error  // what the validator found wrong
}

type api struct {
	*httptest.Server
	t        *testing.T
	mu       sync.Mutex
	arrivals []arrival
}

// newAPI answers with reply, or with {"ok":true}. With a document, it first validates the request.
func newAPI(t *testing.T, document *openapi3.T, reply http.HandlerFunc) *api {
	var router routers.Router
	if document != nil {
		document.Servers = nil
		for _, item := range document.Paths.Map() {
			item.Servers = nil
		}
		var err error
		router, err = gorillamux.NewRouter(document)
		check(t, err)
	}
	a := &api{t: t}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		got := arrival{Request: r, body: string(body)}
		if router != nil {
			route, parameters, err := router.FindRoute(r)
			if got.fault = err; err == nil {
				got.operation = route.Operation.OperationID
				got.fault = openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{
					Request: r, PathParams: parameters, Route: route,
					Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
				})
			}
		}
		a.mu.Lock()
		a.arrivals = append(a.arrivals, got)
		a.mu.Unlock()
		if reply != nil {
			reply(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	t.Cleanup(a.Close)
	return a
}

// take gives the requests that have arrived since it was last called.
func (a *api) take() []arrival {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := a.arrivals
	a.arrivals = nil
	return all
}

// one gives the only request that has arrived, which must be valid.
func (a *api) one() arrival {
	a.t.Helper()
	all := a.take()
	equal(a.t, len(all), 1)
	check(a.t, all[0].fault)
	return all[0]
}

func (a *api) none() { a.t.Helper(); equal(a.t, len(a.take()), 0) }

// rig is a gateway with the service "api" behind it.
type rig struct {
	*kit.Gateway
	*api
	agent  *kit.Agent
	pinned string // what pin printed
}

// serve pins a document. Keys go into the openapi key, and more at the end of the file, where the service goes on.
func serve(t *testing.T, a *api, document, keys, more string, env ...string) *rig {
	g := kit.New(t, kit.AllowAll+"services:\n  api:\n    openapi: {spec: api.yaml, url: "+kit.Quote(a.URL)+", "+keys+"}\n"+more)
	kit.WriteFile(t, filepath.Join(g.Dir, "api.yaml"), document)
	g.Env = append(g.Env, env...)
	r := &rig{Gateway: g, api: a, pinned: g.Pin()}
	g.Start()
	r.agent = g.Agent("me", "coder")
	return r
}

func validated(t *testing.T, document string) *api {
	loaded, err := openapi3.NewLoader().LoadFromData([]byte(document))
	check(t, err)
	return newAPI(t, loaded, nil)
}

func (r *rig) invoke(name, input string, headers ...string) kit.Reply {
	return r.agent.Invoke("api/"+name+"@1", input, headers...)
}

// sends makes a call that succeeds, and gives its request.
func (r *rig) sends(name, input string) arrival {
	r.t.Helper()
	equal(r.t, r.invoke(name, input).Want(http.StatusOK, "").Get("status"), "succeeded")
	return r.one()
}

// refuses shows that each input is invalid, and that none reaches the API.
func (r *rig) refuses(name string, inputs ...string) {
	r.t.Helper()
	for _, input := range inputs {
		if reply := r.invoke(name, input); reply.Code() != "invalid_input" {
			r.t.Errorf("%s %.200s: got %d %s", name, input, reply.Status, reply.Body)
		}
	}
	r.none()
}

// tool gives a checkpoint's definition as agents see it.
func (r *rig) tool(name string) string {
	r.t.Helper()
	all := elements(r.agent.Do(http.MethodGet, "/v1/checkpoints", "").Raw("checkpoints"))
	i := slices.IndexFunc(all, func(entry string) bool { return strings.HasPrefix(kit.Get(entry, "checkpoint"), "api/"+name+"@") })
	if i < 0 {
		r.t.Fatalf("%s is not listed", name)
	}
	return kit.Raw(all[i], "tool")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}
