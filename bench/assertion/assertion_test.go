// Package assertion times what an assertion adds to a call, alone and through the built binary:
//
//	go test -bench . -benchtime 5000x -count 5 ./assertion
package assertion

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/assertion"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/service"
)

// BenchmarkSign holds for any size of input, since the gate has the digest already.
func BenchmarkSign(b *testing.B) {
	store, ring := testenv.Open(b)
	keys, err := assertion.Load(b.Context(), store, ring)
	if err != nil {
		b.Fatal(err)
	}
	a := &service.Assertion{
		Audience: "shop", Expires: time.Now().Add(time.Hour).Unix(), Account: "me", Attributes: map[string]string{"tenant": "north"},
		Originator: "coder", Path: []string{"agent:coder", "mcp"}, Checkpoint: "shop/refund@3", Resources: []string{"customers/42/orders/7"},
		Command: strings.Repeat("c", 30), Trace: strings.Repeat("a", 32), Chain: []service.Participant{{Delegation: strings.Repeat("d", 20), Surface: "mcp"}},
	}
	digest, token := make([]byte, 32), ""
	b.ReportAllocs()
	for b.Loop() {
		token = keys.Sign(a, digest)
	}
	if _, err := keys.Parse(token, "shop", time.Now()); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkCall(b *testing.B) {
	shop := kit.NewTarget(b, kit.Read("get", `{"id":{"type":"integer"}}`))
	g := kit.Serve(b, kit.AllowAll+"services: {plain: {mcp: "+shop.HTTP()+"}, signed: {mcp: "+shop.HTTP()+", assertion: true}}")
	header := http.Header{"Authorization": {"Bearer " + g.Token("me", "coder")}, "Content-Type": {"application/json"}}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	defer client.CloseIdleConnections()
	for _, name := range []string{"plain", "signed"} {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request, _ := http.NewRequest(http.MethodPost, g.URL+"/v1/invoke", strings.NewReader(`{"checkpoint":"`+name+`/get@1","input":{"id":1}}`))
					request.Header = header
					response, err := client.Do(request)
					if err != nil {
						b.Error(err)
						return
					}
					body, _ := io.ReadAll(response.Body)
					if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
						b.Errorf("the call failed: %s", body)
						return
					}
				}
			})
		})
	}
}
