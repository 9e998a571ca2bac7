package change

import (
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

func TestRollback(t *testing.T) {
	r := serve(t, rights+finance)
	r.Run("rollback", "--yes").Fails("the only one")
	first, revoked, lead := kit.ReadFile(t, r.Config), r.Agent("me", "leaked"), r.Agent("lead", "desk")
	held := r.call("close", `{}`).Want(202, "approval_required")
	visitor.Enrolled(t, r.Gateway, "me").Act("/console/approve", url.Values{"id": {path.Base(held.Get("url"))}})
	resume := func() kit.Reply { return r.agent.Do(http.MethodPost, "/v1/commands/"+held.Command()+"/resume", "") }

	r.Edit("shop/get, ", "")
	r.Apply()
	resume().Want(200, "")
	r.Must("revoke", "--agent", "leaked")
	r.Must("account", "disable", "lead")
	r.Run("rollback").Fails("Widens:\n  group:support: now entitled: shop/get", "--yes")
	r.Run("rollback", "7", "--yes").Fails("there is no revision 7")
	r.call("get", `{"id":1}`).Want(404, "unknown_checkpoint")

	second := kit.ReadFile(t, r.Config)
	r.Run("rollback", "--yes").OK("Revision 3, a copy of revision 1, is active", "The files were not changed", "postern rollback 1 --write-files")
	r.call("get", `{"id":1}`).Want(200, "")
	revoked.Invoke("shop/get@1", `{"id":1}`).Want(401, "unauthenticated")
	lead.Invoke("shop/get@1", `{"id":1}`).Want(401, "unauthenticated")
	r.Run("token", "create", "--account", "lead", "--agent", "desk").Fails("no account")
	resume().Want(200, "") // from the store
	r.agent.Invoke("shop/close@1", `{}`, "Idempotency-Key", "again").Want(202, "approval_required")
	r.shop.WantCalls(2)
	if kit.ReadFile(t, r.Config) != second {
		t.Error("the files changed")
	}
	if records := r.Audit("--action", "rollback"); len(records) != 1 || records[0]["revision"] != 3.0 || records[0]["actor"] == "" {
		t.Errorf("the log has %v", records)
	}
	r.Run("revision", "list", "--json").OK(`"restores":1,"active":true}`)

	r.Run("rollback", "1", "--write-files", "--yes").OK("same as the active one", "What they held is in")
	kept, _ := filepath.Glob(filepath.Join(r.Dir, ".postern", "replaced-*", "postern.yaml"))
	if kit.ReadFile(t, r.Config) != first || len(kept) != 1 || kit.ReadFile(t, kept[0]) != second {
		t.Errorf("the files were not replaced and kept: %v", kept)
	}
	r.Run("apply").OK("revision 3, which is active already")
}

func TestRollbackDoesNotLiftDrift(t *testing.T) {
	r := serve(t, rights)
	changed := tools()
	changed[0] = kit.Read("get", `{"id":{"type":"integer"},"more":{"type":"string"}}`)
	r.shop.Publish(changed...)
	r.Pin()
	r.Apply()
	kit.Eventually(t, "the new version to serve", func() bool { return r.agent.Invoke("shop/get@2", `{"id":1}`).Status == 200 })
	r.Run("rollback", "--yes").OK("shop/get")
	r.call("get", `{"id":1}`).Want(403, "target_not_admitted")
	r.shop.WantCalls(1)
}
