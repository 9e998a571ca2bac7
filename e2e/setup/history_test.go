package setup_test

import (
	"os"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestPinNeverGivesOutAnAppliedNumberAgain(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, described("get", "First."))
	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	older := kit.ReadFile(t, lockOf(g))
	shop.Publish(described("get", "Second."))
	g.Pin()
	g.Apply()

	// After a rollback, neither the file nor the active revision tells of version 2.
	kit.WriteFile(t, lockOf(g), older)
	g.Apply()
	shop.Publish(described("get", "Third."))
	kit.Contains(t, g.Pin(), "shop/get@3")
	if err := os.Remove(lockOf(g)); err != nil {
		t.Fatal(err)
	}
	kit.Contains(t, g.Pin(), "shop/get@3")
	g.Apply()
	g.Agent("me", "coder").Invoke("shop/get@3", `{}`).Want(200, "")
}
