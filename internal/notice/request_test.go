package notice

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
)

func TestNameCannotMentionOrLinkInSlack(t *testing.T) {
	body, err := queued{body: `{"text":"<!channel> & <http://x|y>","page":"/console/"}`}.render(config.FormatSlack, "https://postern.example")
	if want := `&lt;!channel&gt; &amp; &lt;http://x|y&gt; <https://postern.example/console/|`; err != nil || !strings.Contains(string(body), want) {
		t.Fatalf("got %s, %v", body, err)
	}
}

func TestRedirectIsAFailureAndNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	hook, q := &config.Webhook{URL: server.URL + "/credential", Format: config.FormatSlack}, queued{body: `{}`}
	if err := q.send(t.Context(), hook, ""); err == nil || !strings.Contains(err.Error(), "307") {
		t.Fatalf("got %v", err)
	}
	server.Close()
	if err := q.send(t.Context(), hook, ""); err == nil || strings.Contains(err.Error(), "credential") {
		t.Fatalf("got %v", err)
	}
}
