package mcp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/surface"
)

// BenchmarkTranslate measures what the surface does around the gate: it reads a call, and sends its arguments back as the result.
func BenchmarkTranslate(b *testing.B) {
	for _, size := range []int{200, 64 << 10, 640 << 10} {
		for kind, unit := range map[string][3]string{
			"text":    {`"`, "x", `"`},
			"records": {"[", `{"id":1742,"name":"Customer 17","open":true},`, "0]"},
			"quoted":  {`"`, `{\"id\":1742,\"name\":\"Customer 17\"},`, `"`},
		} {
			arguments := `{"a":` + unit[0] + strings.Repeat(unit[1], size/len(unit[1])) + unit[2] + `}`
			body := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":` + arguments + `}}`)
			reply := gate.Reply{Result: []byte(`{"content":[],"structuredContent":` + arguments + `}`)}
			r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
			r.Header.Set(mcpwire.HeaderSession, newSession([]byte(`{"clientInfo":{"name":"bench"}}`)))
			w := &httptest.ResponseRecorder{}
			b.Run(fmt.Sprint(kind, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					x := &exchange{r: r, out: outlet{w: w}, caller: surface.Caller(r, name)}
					if x.parse(body) != nil || !x.identify() {
						b.Fatal("the call was refused")
					}
					x.answerCall(&reply, nil, false)
				}
			})
		}
	}
}
