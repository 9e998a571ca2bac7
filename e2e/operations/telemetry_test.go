// Package operations tests what an operator runs beside the gateway.
package operations

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestMetricsHaveBoundedLabelsAndTheirOwnListener(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", `{"id":{"type":"integer"}}`))
	g := kit.New(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	g.Pin()
	g.Start("--metrics", "127.0.0.1:0")
	a := g.Agent("me", "coder")
	for i := range 3 {
		a.Invoke("shop/get@1", `{"id":1}`).Want(200, "")
		a.Invoke(fmt.Sprint("invented", i, "/tool@1"), `{}`).Want(404, "unknown_checkpoint")
	}
	a.Call("shop_get", `{"id":"x"}`).WantCode("invalid_input")
	kit.Lacks(t, a.Do("GET", "/metrics", "").Body, "postern_requests_total")

	response, err := http.Get(regexp.MustCompile(`http://\S+/metrics`).FindString(g.Log()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	kit.Contains(t, string(metrics),
		`postern_requests_total{action="invoke",code="",service="shop",status="succeeded",surface="http"} 3`,
		`postern_requests_total{action="invoke",code="unknown_checkpoint",service="",status="refused",surface="http"} 3`,
		`postern_requests_total{action="invoke",code="invalid_input",service="shop",status="refused",surface="mcp"} 1`,
		`postern_request_duration_seconds_count{service="shop"} 4`, `postern_service_up{service="shop"} 1`, "postern_revision 1")
	kit.Lacks(t, string(metrics), "invented", "coder")
}

func TestTracesFollowExposure(t *testing.T) {
	t.Parallel()
	var (
		mu    sync.Mutex
		spans strings.Builder
	)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&spans, r.Body)
	}))
	defer collector.Close()
	shop := kit.NewTarget(t, kit.Read("find", `{"email":{"type":"string"},"note":{"type":"string"}}`))
	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+`, checkpoints: {find: {resource: "people/{email}", output: {note: show, email: mask}}}}}`,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	const trace, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	reply := g.Agent("me", "coder").Invoke("shop/find@1", `{"email":"hidden-marker@example.com","note":"input-marker"}`,
		"traceparent", "00-"+trace+"-"+caller+"-01").Want(200, "")
	g.Stop() // which sends what is queued

	raw := func(id string) string {
		bytes, _ := hex.DecodeString(id)
		return string(bytes)
	}
	own := strings.Split(shop.WantCalls(1)[0].Header.Get("traceparent"), "-")[2]
	mu.Lock()
	defer mu.Unlock()
	kit.Contains(t, spans.String(), "invoke shop/find@1", reply.Command(), "people/", raw(trace), raw(caller), raw(own))
	kit.Lacks(t, spans.String(), "hidden-marker", "input-marker")
}
