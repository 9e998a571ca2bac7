// Package signin times one small read through the built binary with each kind of token:
//
//	go test -bench . -benchtime 5000x -count 5 ./signin
package signin

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/dpop"
)

const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_get","arguments":{"id":1}}}`

func BenchmarkToken(b *testing.B) {
	shop := kit.NewTarget(b, kit.Read("get", `{"id":{"type":"integer"}}`))
	g := kit.Serve(b, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	key, err := dpop.Create(filepath.Join(b.TempDir(), "device.pem"))
	if err != nil {
		b.Fatal(err)
	}
	g.Must("device", "add", "laptop", "--account", "me", "--thumbprint="+key.Thumbprint)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	defer client.CloseIdleConnections()
	for _, c := range []struct{ name, token string }{
		{"static", g.Token("me", "coder", "--checkpoints", "shop/*")},
		{"oauth", visitor.Enrolled(b, g, "me").Register("editor").Connect().Get("access_token")},
		{"device", g.Token("me", "bound", "--checkpoints", "shop/*", "--device", "laptop")}, // includes the client's signing
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request, _ := http.NewRequest(http.MethodPost, g.URL+"/mcp", strings.NewReader(call))
					request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
					if c.name == "device" {
						proof, _ := key.Prove(dpop.Request{Method: http.MethodPost, URL: g.URL + "/mcp", Token: c.token}) // without one the call fails
						request.Header.Set("Authorization", "DPoP "+c.token)
						request.Header.Set("DPoP", proof)
					}
					response, err := client.Do(request)
					if err != nil {
						b.Error(err)
						return
					}
					body, _ := io.ReadAll(response.Body)
					_ = response.Body.Close()
					if text := string(body); !strings.Contains(text, `"result"`) || strings.Contains(text, `"isError":true`) {
						b.Errorf("the call failed: %s", text)
						return
					}
				}
			})
		})
	}
}
