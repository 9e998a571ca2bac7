package upstream

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
)

func selfSigned(t *testing.T) (pair *tls.Certificate, certificate, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	secret, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	made, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		t.Fatal(err)
	}
	return &made, certificate, key
}

func TestServerIdentity(t *testing.T) {
	t.Parallel()
	right, authority, _ := selfSigned(t)
	wrong, _, _ := selfSigned(t)
	client, certificate, key := selfSigned(t)
	clients := x509.NewCertPool()
	clients.AddCert(client.Leaf)
	var shown atomic.Pointer[tls.Certificate]
	shown.Store(right)
	shop := kit.NewTarget(t, kit.Write("put", `{"n":{"type":"integer"}}`))
	server := httptest.NewUnstartedServer(shop)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*shown.Load()}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients, SessionTicketsDisabled: true}, nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)

	dir := kit.TempDir(t)
	mine := "client_cert: " + kit.Quote(kit.WriteFile(t, filepath.Join(dir, "client.pem"), certificate)) + ", client_key: '${KEY}'"
	ca := "ca: " + kit.Quote(kit.WriteFile(t, filepath.Join(dir, "ca.pem"), authority))
	service := func(admit string) string { return "{mcp: {url: " + server.URL + "}, admit: {" + admit + "}}" }
	g := kit.Serve(t, kit.AllowAll+"services: {ca: "+service(ca+", "+mine)+
		", key: "+service(fmt.Sprintf("keys: ['sha256:%x'], %s", sha256.Sum256(right.Leaf.RawSubjectPublicKeyInfo), mine))+"}", "KEY="+key)
	kit.New(t, kit.AllowAll+"services: {anonymous: "+service(ca)+"}").Run("pin", "--yes").Fails("anonymous FAILED")
	agent := g.Agent("me", "coder")
	agent.Call("ca_put", `{"n":1}`).WantCode("")
	agent.Call("key_put", `{"n":1}`).WantCode("")

	shown.Store(wrong)
	server.CloseClientConnections()
	for _, tool := range []string{"ca_put", "key_put"} {
		n := 1
		kit.Eventually(t, tool+" is not admitted", func() bool {
			n++
			return agent.Call(tool, fmt.Sprintf(`{"n":%d}`, n)).Code() == "target_not_admitted"
		})
	}
	shop.WantCalls(2)
	shown.Store(right)
	kit.Eventually(t, "the right server is admitted again", func() bool { return agent.Call("key_put", `{"n":0}`).Code() == "" })
}
