package openapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/postern/postern/e2e/kit"
)

func init() {
	openapi3filter.RegisterBodyDecoder("application/jwk-set+json", openapi3filter.JSONBodyDecoder)
}

func TestPosternKeepsToItsOwnDocument(t *testing.T) {
	t.Parallel()
	r := serve(t, newAPI(t, nil, asScripted), scripted, "", "  own: {native: {url: '"+newAPI(t, nil, nil).URL+"'}}")
	document, err := openapi3.NewLoader().LoadFromData([]byte(r.With("").Do(http.MethodGet, "/v1/openapi.json", "").Want(http.StatusOK, "").Body))
	check(t, err)
	check(t, document.Validate(t.Context()))
	for _, schema := range document.Components.Schemas { // so that a member that is not described fails
		if schema.Value.Properties != nil {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	router, err := gorillamux.NewRouter(document)
	check(t, err)

	succeeded := map[string]bool{}
	exchange := func(who *kit.Agent, status int, method, path, body string, headers ...string) kit.Reply {
		t.Helper()
		reply := who.Do(method, path, body, headers...)
		if reply.Status != status {
			t.Fatalf("%s %s: %d %s", method, path, reply.Status, reply.Body)
		}
		request := httptest.NewRequest(method, path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		route, parameters, err := router.FindRoute(request)
		check(t, err)
		options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true}
		sent := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
		equal(t, openapi3filter.ValidateRequest(t.Context(), sent) != nil, status == http.StatusBadRequest)
		check(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: sent, Status: reply.Status, Header: reply.Header, Body: io.NopCloser(strings.NewReader(reply.Body)), Options: options,
		}))
		if status == http.StatusOK {
			succeeded[route.Operation.OperationID] = true
		}
		return reply
	}
	invoke := func(status int, name, input string, headers ...string) kit.Reply {
		t.Helper()
		return exchange(r.agent, status, "POST", "/v1/invoke", `{"checkpoint":"api/`+name+`@1","input":`+input+`}`, headers...)
	}

	for _, path := range []string{"/healthz", "/readyz", "/v1/keys", "/v1/openapi.json"} {
		exchange(r.With(""), 200, "GET", path, "")
	}
	exchange(r.With(""), 401, "GET", "/v1/checkpoints", "")
	exchange(r.agent, 200, "GET", "/v1/checkpoints", "")
	exchange(r.agent, 400, "POST", "/v1/invoke", `{"checkpoint":"api/read@1","other":1}`)
	exchange(r.agent, 400, "GET", "/v1/commands", "")
	invoke(200, "read", answer(200, "application/json", "null"))
	invoke(200, "read", `{"status":404}`)
	invoke(404, "nothing", "{}")
	invoke(502, "read", "{}")
	invoke(504, "write", "{}")
	for range 2 {
		invoke(200, "write", `{"status":204}`, "Idempotency-Key", "one")
	}
	invoke(422, "write", `{"status":201}`, "Idempotency-Key", "one")
	exchange(r.agent, 200, "GET", "/v1/commands?key=one", "")
	exchange(r.agent, 200, "GET", "/v1/commands?key=unused", "")

	invoke(200, "write", `{"status":200}`)
	exchange(r.agent, 200, "POST", "/v1/commands/"+invoke(409, "write", `{"status":200}`).Command()+"/resume", "")
	held := invoke(202, "remove", "{}").Header.Get("Location")
	exchange(r.agent, 200, "GET", held, "")
	exchange(r.agent, 202, "POST", held+"/resume?wait=0", "")
	exchange(r.agent, 200, "POST", held+"/cancel", "")
	exchange(r.agent, 403, "POST", held+"/resume", "")

	const publication = `{"checkpoints":[{"name":"get","version":1,"description":"Reads.","inputSchema":{"type":"object"},"outputSchema":{"type":"object"},
		"effect":"read","risk":"low","resource":["all"],"repeatable":true,"summary":"Read"}]}`
	publisher := r.With(strings.TrimSpace(r.Must("publisher", "create", "own")))
	exchange(publisher, 200, "POST", "/v1/services/own/checkpoints", publication)
	exchange(publisher, 409, "POST", "/v1/services/own/checkpoints", strings.Replace(publication, "Reads.", "Other.", 1))

	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			if !succeeded[operation.OperationID] {
				t.Errorf("%s is described but not tried", operation.OperationID)
			}
		}
	}
}
