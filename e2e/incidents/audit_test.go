package incidents

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// write commits a job from this process.
func (r *rig) write(job func(*store.Tx) error) {
	r.t.Helper()
	r.home(func(h *home.Home) { equal(r.t, h.Store.Write(r.t.Context(), job), nil) })
}

func (r *rig) home(use func(*home.Home)) {
	r.t.Helper()
	h, err := home.Open(r.t.Context(), home.Options{Config: r.Config, Store: r.Store})
	equal(r.t, err, nil)
	use(h)
	equal(r.t, h.Close(), nil)
}

// outageIsAlerted is for a server whose store takes no write until mend is called.
func (r *rig) outageIsAlerted(mend func()) {
	r.t.Helper()
	told := r.told("alert.audit_failure")
	mac := hmac.New(sha256.New, []byte(hookKey))
	mac.Write([]byte(told.header.Get("Webhook-Id") + "." + told.header.Get("Webhook-Timestamp") + "." + told.body))
	equal(r.t, told.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	r.shop.WantCalls(0)
	mend()
	r.alert("audit_failure", "could not be written")
	equal(r.t, len(r.deliveries("alert.audit_failure")), 1)
}

func TestALostStoreIsAlertedFromMemory(t *testing.T) {
	r := start(t, "")
	other, err := store.Open(t.Context(), r.Store)
	equal(t, err, nil)
	defer func() { _ = other.Close() }()
	rename := func(from, to string) {
		rows, err := other.Query(t.Context(), `ALTER TABLE `+from+` RENAME TO `+to)
		equal(t, err, nil)
		rows.Next()
		equal(t, rows.Err(), nil)
		equal(t, rows.Close(), nil)
	}
	r.agent.Tools()
	rename("head", "elsewhere")
	r.agent.Invoke(get, `{"order":1}`).Want(503, "unavailable")
	r.outageIsAlerted(func() { rename("elsewhere", "head") })
}

func TestRetentionRunsOnceForTheCluster(t *testing.T) {
	r := prepare(t, "")
	r.Store = testenv.Store(t)
	for _, age := range []int{100, 50, 10} {
		r.write(func(tx *store.Tx) error {
			audit.Append(tx, &audit.Record{Kind: audit.Admin, Action: fmt.Sprint("aged", age), Time: time.Now().AddDate(0, 0, -age)})
			return nil
		})
	}
	r.Start()
	r.Peer()
	r.change("webhooks:", "audit: {retention: 30d}\nwebhooks:")
	kit.Eventually(t, "the log is pruned", func() bool { return len(r.Audit("--action", "audit.prune")) > 0 })
	equal(t, r.Audit()[0]["action"], "aged10")
	r.Run("audit", "verify").OK("after 2 pruned")
	equal(t, len(r.Audit("--action", "audit.prune")), 1)
	kit.Lacks(t, r.Must("alert", "list"), "audit_failure")
}

func TestScheduledHeadsExposeARewrittenLog(t *testing.T) {
	folder := filepath.Join(kit.TempDir(t), "heads")
	r := start(t, "audit: {heads: {every: 1s, webhook: siem, folder: "+kit.Quote(folder)+"}}")
	r.alert("audit_failure", "heads")
	equal(t, os.Mkdir(folder, 0o700), nil)
	saved := func() {
		t.Helper()
		head := r.Must("audit", "head")
		r.told("audit.head", kit.Quote(head))
		kit.Eventually(t, "the head is in the folder", func() bool {
			heads, _ := audit.ReadHeads(folder)
			return strings.Contains(fmt.Sprintf("%s", heads), head)
		})
	}
	backup := filepath.Join(r.Dir, "backup.db")
	r.Must("backup", backup)
	r.agent.Invoke(pay, `{"order":1}`).Want(200, "")
	saved()
	r.Run("audit", "verify", "--head", folder).OK("extends")

	// Another history, which grows longer than the first and has heads of its own.
	r.Stop()
	r.Store = testenv.Store(t)
	r.Must("restore", backup)
	r.Start()
	for i := range 3 {
		r.Token("me", fmt.Sprint("a", i))
	}
	saved()
	r.Run("audit", "verify").OK()
	bodies := "\ufeff"
	for _, d := range r.deliveries() {
		bodies += d.body + "\r\n"
	}
	for _, heads := range []string{folder, kit.WriteFile(t, filepath.Join(r.Dir, "received.jsonl"), bodies)} {
		r.Run("audit", "verify", "--head", heads).Fails("replaced by another history")
	}
	r.Run("audit", "verify", "--head", t.TempDir()).Fails("holds no head")
}

func TestEveryReadingIsLimitedAndRecorded(t *testing.T) {
	r := start(t, "")
	command := r.agent.Invoke(pay, `{"order":424242}`).Want(200, "").Command()
	record := r.Audit("--command", command)[0]
	auditor, clerk := visitor.Enrolled(t, r.Gateway, "auditor"), visitor.Enrolled(t, r.Gateway, "clerk")
	readings := func() string { return r.Must("audit", "list", "--json", "--action", "audit.read") }
	for _, address := range []string{"/console/audit?resource=orders/424242", fmt.Sprint("/console/audit/", record["index"]), fmt.Sprint("/console/trace/", record["trace"])} {
		want(t, clerk.Open(address), 403)
		kit.Lacks(t, r.agent.Do("GET", address, "").Body, pay)
		want(t, auditor.Open(address), 200, pay)
	}
	for _, args := range [][]string{{"list", "--resource", "orders/424242"}, {"trace", command}, {"prove", command}} {
		kit.Contains(t, r.Must(append([]string{"audit"}, args...)...), pay)
	}
	r.Must("diff")
	r.Must("suggest")
	all := readings()
	equal(t, strings.Count(all, `"actor":"account:auditor"`), 3)
	kit.Contains(t, all, `"actor":"host`, "audit list --resource", "audit trace", "audit prove", `"command":"diff"`, `"command":"suggest"`)
	kit.Lacks(t, all, "424242", "clerk")
}
