package operations

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	yaml := kit.AllowAll + "services: {shop: {mcp: " + shop.HTTP() + "}}\n"
	g := kit.New(t, yaml)
	g.Pin()
	g.Apply()
	kit.Lacks(t, g.Run("doctor").OK("store", "key", "clock", "configuration", "service shop", "tls").Stdout, "warning", "FAILED")

	g.Must("pause")
	g.Token("me", "coder", "--expires", "1h")
	g.Write(yaml + "# changed\n")
	g.Run("doctor").OK("postern resume", "postern token renew", "postern apply")

	shop.Publish(kit.Read("get", `{"added":{"type":"string"}}`))
	g.Run("doctor", "--json").Fails(`"check":"service shop","verdict":"FAILED"`, "shop/get@1", "postern pin")

	sample := httptest.NewTLSServer(nil)
	sample.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(sample.TLS.Certificates[0].PrivateKey)
	kit.WriteFile(t, filepath.Join(g.Dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sample.Certificate().Raw})))
	kit.WriteFile(t, filepath.Join(g.Dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	g.Update(yaml + "server: {url: 'https://postern.test', tls: {cert: cert.pem, key: key.pem}}")
	g.Run("doctor").Fails("not postern.test", "current certificate")
	g.Update(yaml + "server: {url: 'https://example.com', tls: {cert: cert.pem, key: key.pem}}")
	g.Run("doctor").OK("valid until")

	if runtime.GOOS != "windows" {
		_ = os.Chmod(filepath.Join(g.Dir, ".postern", "key"), 0o644)
		g.Run("doctor").Fails("open to other users")
	}
	wrong := g.Command("doctor")
	wrong.Env = append(wrong.Env, "POSTERN_KEY="+strings.Repeat("A", 43)+"=")
	kit.Run(t, wrong).Fails("not the store's root key", "restore the key file")
}
