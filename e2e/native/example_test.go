package native

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestExample(t *testing.T) {
	t.Parallel()
	dir, program := filepath.Join(kit.Root(t), "examples", "native-service"), filepath.Join(t.TempDir(), "stock.exe")
	kit.Run(t, exec.Command("go", "build", "-C", dir, "-o", program)).OK()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	g := kit.Serve(t, strings.Replace(kit.ReadFile(t, filepath.Join(dir, "postern.yaml")), "localhost:7430", address, 1))
	stock := exec.Command(program, "-postern", g.URL, "-listen", address)
	stock.Env = append(os.Environ(), "PUBLISH_TOKEN="+g.Must("publisher", "create", "stock"))
	_ = free.Close()
	if err := stock.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = stock.Process.Kill(), stock.Wait() })
	kit.Eventually(t, "it has published", func() bool { return strings.Contains(g.Pin(), "stock/take@1") })
	g.Apply()
	a := g.Agent("me", "clerk")
	kit.Contains(t, a.Call("stock_take_v1", `{"sku":"bolt","count":3}`).Text(), `"left":97`)
	kit.Contains(t, a.Call("stock_take_v1", `{"sku":"bolt","count":300}`).Text(), "not that many")
	a.Call("stock_take_v1", `{"sku":"bolt","count":-3}`).WantCode("invalid_input")
	kit.Contains(t, a.Invoke("stock/look@1", `{"sku":"bolt"}`).Body, `"left":97`)
}
