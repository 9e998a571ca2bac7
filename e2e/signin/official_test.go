package signin

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/e2e/kit/visitor"
)

// runNode starts a script. It returns a function that waits for a text in its output, and gives the rest of that line.
func runNode(t *testing.T, args ...string) func(text string) string {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	cmd := exec.Command(kit.Node(t).Path, args...)
	cmd.Stdout, cmd.Stderr = output, output
	check(t, cmd.Start())
	ended := make(chan error)
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
		check(t, output.Close())
	})
	return func(text string) (rest string) {
		t.Helper()
		kit.Eventually(t, args[0]+" prints "+text, func() (found bool) {
			over := false
			select {
			case <-ended:
				over = true
			default:
			}
			all := kit.ReadFile(t, output.Name())
			_, rest, _ = strings.Cut(all, text)
			if rest, _, found = strings.Cut(rest, "\n"); over && !found {
				t.Fatalf("%s ended without %q:\n%s", args[0], text, all)
			}
			return found
		})
		return rest
	}
}

func TestOfficialClientSignsInAtARealProvider(t *testing.T) {
	r := start(t, "")
	b := browser.Start(t)
	provider := runNode(t, "testdata/provider.mjs", visitor.Origin(r.Gateway), clientSecret)
	r.Update(r.base + "sso: {issuer: " + provider("issuer ") + ", client_id: postern, client_secret: '${SSO_SECRET}', revalidate: 1s}")
	client := runNode(t, "testdata/client.mjs", r.URL+"/mcp")

	b.Open(client("open "))
	b.Submit("#sso button")
	logIn := func() {
		b.Fill("[name=login]", "clerk")
		b.Fill("[name=password]", "any")
		b.Submit("[type=submit]")
	}
	logIn()
	b.Submit("[type=submit]") // the provider's consent
	b.Await("offline access")
	b.Submit("[type=submit]")
	b.Await("Official client unverified")
	provider("granted refresh_token")
	b.Click("[name=service][value=depot]")
	b.Submit("#consent button")
	logIn() // a session at the provider is no more a fresh proof than one at the console
	b.Await("Back at the client")

	client("called")
	client("refreshed")
	client("revoked")
	r.shop.WantCalls(2)
	r.recorded("action", "invoke", "account", clerk, "declared", "Official client")
	kit.Contains(t, r.Must("token", "list"), "oauth:agent:", "revoked", "shop/*\n")
}

func TestPagesWithNoConfiguration(t *testing.T) {
	r := start(t, "")
	b := browser.Start(t)
	r.device("me", "laptop")
	b.Enrol(r.Gateway, "me")
	b.Open(visitor.Origin(r.Gateway) + "/console/devices")
	b.Accessible()
	b.Open(visitor.Origin(r.Gateway) + visitor.New(t, r.Gateway).Register("Editor").Ask().URL.Query().Get("next"))
	b.Await("Editor unverified")
	b.Display(360, 740, "dark")
	b.Accessible()
	if problems := b.Problems(); problems != "" {
		t.Error(problems)
	}
}

func TestConformance(t *testing.T) {
	r := start(t, "")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("conformance")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	origin, port := visitor.Origin(r.Gateway), strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	suite := runNode(t, kit.Node(t).Script("conformance"), "authorization", "--url", origin, "--client-id="+client.ID, "--resource", origin+"/mcp", "--port", port)
	asked := me.Open("/oauth/authorize" + suite(origin+"/oauth/authorize"))
	suite("Callback server started")
	back := me.Act("/console/consent", visitor.Allowing(asked))
	callback := &kit.Gateway{URL: "http://" + back.URL.Host}
	check(t, callback.With("").Do("GET", back.URL.RequestURI(), "").Err)
	kit.Contains(t, suite("Total:"), "3 passed, 0 failed")
}
