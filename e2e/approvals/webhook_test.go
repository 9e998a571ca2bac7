package approvals

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

type delivery struct {
	header http.Header
	body   string
}

// receiver answers each delivery with the status that it holds then.
func receiver(t *testing.T, status *atomic.Int32) (url string, got chan delivery) {
	got = make(chan delivery, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(int(status.Load()))
		got <- delivery{r.Header, string(body)}
	}))
	t.Cleanup(server.Close)
	return server.URL, got
}

func next(t *testing.T, got chan delivery) delivery {
	t.Helper()
	kit.Eventually(t, "a notice arrives", func() bool { return len(got) > 0 })
	return <-got
}

func TestNoticesAreSignedDurableAndHoldNoInput(t *testing.T) {
	const key = "twenty-four bytes or more"
	var failing, working atomic.Int32
	failing.Store(http.StatusServiceUnavailable)
	working.Store(http.StatusNoContent)
	standardURL, standard := receiver(t, &failing)
	slackURL, slack := receiver(t, &working)
	r := start(t, `webhooks:
  desk: {url: "`+standardURL+`", secret: "${HOOK}", events: ["approval.*"]}
  chat: {url: "`+slackURL+`/private-path", format: slack}
`)
	r.keepSecret("HOOK", "whsec_"+base64.StdEncoding.EncodeToString([]byte(key)))

	const input = `{"order":424242,"note":"private words"}`
	h := r.ask(refund, input)
	r.ask(refund, input)
	link := origin(r.Gateway) + "/console/approvals/" + h.approval
	chat, first := next(t, slack), next(t, standard)
	kit.Contains(t, kit.Get(chat.body, "text"), "coder", refund, "<"+link+"|")

	r.Stop()
	for len(standard) > 0 {
		<-standard
	}
	r.Must("account", "recover", "lead", "--yes")
	failing.Store(http.StatusOK)
	r.Restart()
	again := next(t, standard)
	id := again.header.Get("Webhook-Id")
	equal(t, id, first.header.Get("Webhook-Id"))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(id + "." + again.header.Get("Webhook-Timestamp") + "." + again.body))
	equal(t, again.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	equal(t, kit.Get(again.body, "type"), "approval.requested")
	equal(t, kit.Get(again.body, "data", "url"), link)
	kit.Lacks(t, again.body+chat.body+r.Log(), "424242", "private")
	kit.Eventually(t, "the recovery is told", func() bool { return strings.Contains(next(t, slack).body, "lead was recovered") })
	for len(standard) > 0 { // it asked for nothing else, and the joined call told nobody
		equal(t, next(t, standard).header.Get("Webhook-Id"), id)
	}
}

func TestWebhookSettingsAreChecked(t *testing.T) {
	t.Parallel()
	g := kit.New(t, `webhooks:
  a: {url: "http://hooks.example/x", secret: whsec_c2hvcnQ=}
  b: {url: "https://hooks.example/x", format: slak, events: [approvals]}
`)
	g.Run("check").Fails("https url", "24 bytes", "standard or slack", "matches no event", "postern.yaml:3")
}
