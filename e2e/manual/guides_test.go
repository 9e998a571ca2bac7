//go:build unix

package manual_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// reader is what a person adds to a guide's commands: they say yes, type a secret, and leave a server running.
const reader = `
set -e
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
go() { if [ "$1" = run ]; then shift 2; postern "$@"; fi; }
postern() {
  case $1 in
  init|pin|apply) "$BINARY" "$@" --yes ;;
  secret) echo a-secret-of-the-guide | "$BINARY" "$@" ;;
  serve|dev)
    "$BINARY" "$@" --listen "$ADDRESS" &
    until curl --silent --fail --output /dev/null "http://$ADDRESS/readyz"; do kill -0 $!; sleep 0.05; done ;;
  *) "$BINARY" "$@" ;;
  esac
}
`

// follow runs, in the folder of a new user, the sh blocks that a guide has before the heading until, and then more. The
// guide's first yaml block is their postern.yaml. Pairs of replacements turn its example addresses into the test's own.
func follow(t *testing.T, home, name, until, more string, replacements ...string) kit.Output {
	t.Helper()
	for _, program := range []string{"bash", "curl", "openssl"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(t, program)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	_ = listener.Close()
	text, _, found := strings.Cut(page(t, name), until)
	if !found {
		t.Fatalf("%s no longer has %q", name, until)
	}
	text = strings.NewReplacer(append(replacements, "localhost:7420", address, "serve &", "serve", "--json '", "-H 'Content-Type: application/json' -d '")...).Replace(text)
	if yaml := all("(?s)```yaml\n(.*?) *```", text); len(yaml) > 0 {
		kit.WriteFile(t, filepath.Join(home, "postern.yaml"), yaml[0])
	}
	cmd := exec.Command("bash", "-c", reader+strings.Join(all("(?s)```sh\n(.*?)```", text), "")+more)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "BINARY=" + kit.Binary(t), "ADDRESS=" + address}
	return kit.Run(t, cmd)
}

func TestFromAClientsFileToAGovernedCall(t *testing.T) {
	t.Parallel()
	for name, until := range map[string]string{"README.md": "## What it promises", "docs/coding-agent.md": "## What init sets up"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, notes := kit.TempDir(t), kit.NewTarget(t, kit.Read("list", `{}`), kit.Destructive("wipe", `{}`))
			command, argument := notes.Child()
			kit.WriteFile(t, filepath.Join(home, ".cursor", "mcp.json"), `{"mcpServers": {"notes": {"command": `+kit.Quote(command)+`, "args": [`+kit.Quote(argument)+`]}}}`)
			follow(t, home, name, until, `
				TOKEN=$(grep -o 'Bearer [^"]*' printed | tail -1)
				for tool in list wipe; do curl -s "http://$ADDRESS/mcp" -H "Authorization: $TOKEN" -H 'Content-Type: application/json' \
					-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"notes_'$tool'"}}'; done
				postern audit list`, "\npostern init ", "\npostern init >printed ").OK("approval_required", "notes/list@1", "allowed")
			notes.WantCalls(1)
		})
	}
}

func TestGuideToAnHTTPAPI(t *testing.T) {
	t.Parallel()
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/invoices/7" || r.Header.Get("Authorization") != "Bearer a-secret-of-the-guide" {
			t.Errorf("the API was asked for %s with %v", r.URL, r.Header)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"id":7,"iban":"withheld","total":12.50}`))
	}))
	defer billing.Close()
	home := kit.TempDir(t)
	kit.WriteFile(t, filepath.Join(home, "billing.yaml"), `
openapi: 3.0.3
info: {title: Billing, version: "1"}
security: [{bearerAuth: []}]
components: {securitySchemes: {bearerAuth: {type: http, scheme: bearer}}}
paths:
  /invoices/{id}:
    get: {operationId: getInvoice, parameters: [{name: id, in: path, required: true, schema: {type: integer}}], responses: {200: {description: It}}}
  /invoices:
    post: {operationId: searchInvoices, responses: {200: {description: Some}}}
`)
	follow(t, home, "docs/openapi.md", "## Keys", "", "https://billing.example", billing.URL).OK(`{"id":7,"total":12.50}`)
}

func TestGuideForATeam(t *testing.T) {
	t.Parallel()
	home, shop := kit.TempDir(t), kit.NewTarget(t, kit.Write("refund", `{}`))
	provider := httptest.NewServer(http.NotFoundHandler())
	defer provider.Close()
	kit.WriteFile(t, filepath.Join(home, "sso-secret.txt"), "")
	kit.WriteFile(t, filepath.Join(home, "shop-token.txt"), "")
	follow(t, home, "docs/team.md", "| To | Do |", `curl -s -H 'Host: postern.example' "http://$ADDRESS/.well-known/oauth-protected-resource/mcp"`,
		"postgres://postern@db.example/postern", "'"+testenv.Database(t)+"'", "https://shop.example/mcp", shop.URL(), "https://id.example", provider.URL,
		" --listen :7420", "").OK("shop/refund@1", `"https://postern.example/mcp"`)
}

func TestGuideToAPage(t *testing.T) {
	t.Parallel()
	follow(t, kit.TempDir(t), "docs/pages.md", "## Deploy it", `curl -s "http://$ADDRESS/postern.js"`).OK("<script", "integrity=", "Bearer ", "modelContext")
}
