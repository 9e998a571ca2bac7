package surfaces

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestConnectOverTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE chooses the trusted roots only on Linux")
	}
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	ok(t, err)
	target := kit.NewTarget(t, kit.Read("get", "").With(func(c *kit.Call) string {
		c.Progress(1)
		return kit.Text("ran")
	}))
	g := kit.New(t, shopConfig(target, "server: {tls: {cert: cert.pem, key: key.pem}}"))
	cert := kit.WriteFile(t, filepath.Join(g.Dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	kit.WriteFile(t, filepath.Join(g.Dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	g.Pin()
	g.Listen()
	token := g.Token("me", "coder")
	connect := func(roots string) string {
		cmd := g.Command("connect", "--url", g.URL)
		cmd.Env = []string{"POSTERN_TOKEN=" + token, "SSL_CERT_FILE=" + roots}
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_get","_meta":{"progressToken":1}}}`)
		return kit.Run(t, cmd).OK().Stdout
	}

	kit.Contains(t, connect(""), "certificate", "did not run")
	target.WantCalls(0)
	var answer string
	kit.Eventually(t, "the service is up", func() bool {
		answer = connect(cert)
		return !strings.Contains(answer, "target_unavailable")
	})
	kit.Contains(t, answer, "notifications/progress", `"text":"ran"`)
}
