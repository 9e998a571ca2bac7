package reliability

import (
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

func TestRestoreBringsBackRecordsAndNoAuthority(t *testing.T) {
	s, g, a := start(t)
	file := filepath.Join(t.TempDir(), "backup.db")
	done := a.Invoke(put, input(1), key, "done").Want(200, "")
	held := a.Invoke(put, input(1)).Want(409, "duplicate_suspected")
	running := later(func() kit.Reply { return a.Invoke(put, `{"mode":"slow"}`, key, "running") })
	s.awaitCalls(t, 2)
	g.Must("backup", file)
	g.Run("backup", file).Fails("never overwrites")
	s.release()
	(<-running).Want(200, "")
	a.Invoke(put, input(2), key, "since").Want(200, "")
	g.Stop()

	g.Run("restore", file).Fails("never overwrites")
	kit.New(t, s.yaml()).Run("restore", file).Fails("root key")
	g.Store = testenv.Store(t)
	g.Run("restore", g.Config).Fails()
	g.Must("restore", file)
	g.Start()

	a.Invoke(put, input(3)).Want(401, "unauthenticated")
	g.Run("token", "renew", "--agent", "coder").Fails("revoked")
	a = g.Agent("me", "coder")
	a.Invoke(put, input(3)).Want(503, "paused")
	g.Must("resume")
	if replay := a.Invoke(put, input(1), key, "done").Want(200, ""); replay.Body != done.Body {
		t.Errorf("the stored result was\n%sand is now\n%s", done.Body, replay.Body)
	}
	a.Do("POST", "/v1/commands/"+held.Command()+"/resume", "").Want(504, "indeterminate")
	for _, name := range []string{"running", "since"} {
		wantStatus(t, byKey(a, name), "indeterminate", "restored")
	}
	a.Invoke(put, input(2), key, "since").Want(422, "request_key_conflict")
	s.WantCalls(3)
	if count(g, "backup") != 1 || count(g, "restore") != 1 || count(g, "invoke", "--command", done.Command()) != 2 {
		t.Errorf("records are missing from %v", g.Audit())
	}
}
