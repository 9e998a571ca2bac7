package openapi

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// scripted is an API that answers as its query says.
const scripted = head + `
paths:
  /reply:
    parameters:
      - {name: status, in: query, schema: {type: integer}}
      - {name: type, in: query, schema: {type: string}}
      - {name: text, in: query, schema: {type: string}}
      - {name: location, in: query, schema: {type: string}}
    get: {operationId: read}
    post: {operationId: write}
    delete: {operationId: remove}
    put:
      operationId: customer
      responses: {200: {content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: integer}, card: {type: string}}}}}}}
`

func asScripted(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	status, _ := strconv.Atoi(query.Get("status"))
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header()["Content-Type"], w.Header()["Location"] = query["type"], query["location"]
	w.WriteHeader(status)
	_, _ = io.WriteString(w, query.Get("text"))
}

func answer(status int, mediaType, text string) string {
	return fmt.Sprintf(`{"status":%d,"type":%q,"text":%s}`, status, mediaType, kit.Quote(text))
}

func TestReplies(t *testing.T) {
	t.Parallel()
	r := serve(t, newAPI(t, nil, asScripted), scripted, "", "    checkpoints: {customer: {output: {id: show}}}")
	for input, want := range map[string]string{
		answer(200, "application/hal+json; charset=utf-8", `{"b":9007199254740993,"a":1.0}`): `succeeded {"b":9007199254740993,"a":1.0}`,
		answer(204, "", ""):                                  `succeeded {"status":204}`,
		answer(200, "text/csv", "a,b\n"):                     `succeeded "a,b\n"`,
		answer(200, "application/json", `{"a":`):             `succeeded "{\"a\":"`,
		answer(200, "image/png", "\x00PNG"):                  `succeeded {"mimeType":"image/png","blob":"AFBORw=="}`,
		answer(200, "application/octet-stream", "a\n"):       `succeeded "a\n"`,
		answer(422, "application/problem+json", `{"why":1}`): `failed {"status":422,"body":{"why":1}}`,
		answer(500, "text/html", "<p>"):                      `failed {"status":500,"body":"<p>"}`,
		`{"status":201,"location":"/reply/7"}`:               `succeeded {"status":201,"location":"/reply/7"}`,
	} {
		for _, name := range []string{"read", "write"} {
			reply := r.invoke(name, input).Want(http.StatusOK, "")
			equal(t, reply.Get("status")+" "+reply.Raw("result"), want)
			got := r.one()
			equal(t, got.Header.Get("Idempotency-Key"), reply.Command())
			kit.Contains(t, got.Header.Get("Traceparent"), reply.Get("trace"))
		}
	}
	r.invoke("remove", answer(204, "", "")).Want(http.StatusAccepted, "approval_required")
	r.none()

	const card = `{"id":7,"card":"4111 1111"}`
	equal(t, r.invoke("customer", answer(200, "application/json", card)).Raw("result"), `{"id":7}`)
	for _, input := range []string{answer(400, "application/json", card), answer(200, "text/plain", card), answer(200, "application/pdf", "\x00"+card)} {
		kit.Lacks(t, r.invoke("customer", input).Body, "4111", "blob")
	}
	equal(t, r.agent.Call("api_read", answer(200, "application/json", card)).Text(), card)
	equal(t, r.agent.Call("api_read", answer(404, "", "")).Raw("result", "isError"), "true")
	equal(t, r.agent.Call("api_write", answer(204, "text/plain", "")).Text(), `{"status":204}`)
}

func TestAWriteIsSentOnceAndNoRedirectIsFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := newAPI(t, nil, nil)
	r := serve(t, newAPI(t, nil, asScripted), scripted, "headers: {X-Key: '${KEY}'}", "", "KEY=key-of-the-service")
	for status, want := range map[int]string{0: "", 302: "", 502: "", 503: "", 504: "", 303: "succeeded", 301: "failed", 307: "failed", 308: "failed"} {
		for _, location := range []string{elsewhere.URL, "/reply?status=200"} {
			r.invoke("read", `{"status":200}`) // leaves a connection to reuse, on which Go's own client would try again
			r.one()
			input := fmt.Sprintf(`{"status":%d,"location":%q}`, status, location)
			if reply := r.invoke("write", input); want == "" {
				reply.Want(http.StatusGatewayTimeout, "indeterminate")
			} else {
				equal(t, reply.Get("status")+" "+reply.Get("result", "location"), want+" "+location)
			}
			r.one()
			if status != 0 {
				equal(t, r.invoke("read", input).Get("status"), "failed")
				r.one()
			}
		}
	}
	elsewhere.none()
	r.Close()
	r.invoke("write", `{"status":200}`).Want(http.StatusBadGateway, "target_unavailable")
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	echo := newAPI(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		_, _ = fmt.Fprint(w, r.RequestURI, r.Header, password)
	})
	const token, key, password = "token-7c1d2e9f", "key+9a/8b7c6d=", "password-5e4f3a"
	r := serve(t, echo, head+`
security: [{unset: []}, {oauth: [read]}]
paths:
  /usual: {get: {operationId: usual}}
  /open: {get: {operationId: open, security: []}}
  /basic: {get: {operationId: basic, security: [{basic: []}]}}
  /keys:
    get:
      operationId: keys
      security: [{header: [], query: [], cookie: []}]
      parameters: [{name: code, in: query, required: true, schema: {type: string}}, {name: free, in: query, schema: {type: object}}]
components:
  securitySchemes:
    unset: {type: apiKey, in: header, name: X-Unset}
    oauth: {type: oauth2}
    basic: {type: http, scheme: Basic}
    header: {type: apiKey, in: header, name: X-Code}
    query: {type: apiKey, in: query, name: code}
    cookie: {type: apiKey, in: cookie, name: sid}
`, `credentials: {oauth: "${T}", basic: "me:${P}", header: "${K}", query: "${K}", cookie: written-out-1234}`, "", "T="+token, "K="+key, "P="+password)

	equal(t, r.sends("usual", "{}").Header.Get("Authorization"), "Bearer "+token)
	equal(t, r.sends("open", "{}").Header.Get("Authorization"), "")
	user, given, _ := r.sends("basic", "{}").BasicAuth()
	equal(t, user+":"+given, "me:"+password)
	got := r.sends("keys", "{}")
	equal(t, strings.Join([]string{got.Header.Get("X-Code"), got.URL.Query().Get("code"), got.Header.Get("Cookie")}, " "), key+" "+key+" sid=written-out-1234")
	r.refuses("keys", `{"code":"mine"}`, `{"free":{"code":"mine"}}`)

	seen := r.pinned + r.Must("check")
	for _, name := range []string{"usual", "basic", "keys"} {
		seen += r.invoke(name, "{}").Body
	}
	kit.Contains(t, seen, "User-Agent", "looks like a credential")
	kit.Lacks(t, seen+r.Log(), token, "8b7c6d", password, "written-out-1234", "bWU6cGFzc3dvcmQtNWU0ZjNh")

	r.Write(strings.Replace(kit.ReadFile(t, r.Config), "oauth:", "oath:", 1))
	r.Run("pin", "--yes").Fails(`"oath"`, "basic, cookie, header, oauth, query, unset")
}

func TestATokenFromOAuthAndAnAssertion(t *testing.T) {
	t.Parallel()
	issuer := newAPI(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"issued-3f9a1c77","token_type":"Bearer","expires_in":3600}`)
	})
	r := serve(t, newAPI(t, nil, nil), head+`
paths: {/a: {get: {operationId: read, security: [{oauth: [], key: []}]}}}
components: {securitySchemes: {oauth: {type: oauth2}, key: {type: apiKey, in: header, name: X-Key}}}
`, `credentials: {key: "${K}"}`, `    assertion: true
    oauth: {grant: client_credentials, client_id: postern, client_secret: "${K}", token_url: "`+issuer.URL+`"}`, "K=key-2b8e6d40")
	got := r.sends("read", "{}")
	equal(t, fmt.Sprint(got.Header["Authorization"], got.Header["X-Key"]), "[Bearer issued-3f9a1c77] [key-2b8e6d40]")
	equal(t, strings.Count(got.Header.Get("Postern-Assertion"), "."), 2)
}
