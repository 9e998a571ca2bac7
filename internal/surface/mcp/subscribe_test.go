package mcp

import "testing"

func TestASessionIsKeptOnlyWhileItHasSubscriptions(t *testing.T) {
	e := &endpoint{subscribers: map[callKey]*subscriber{}}
	_, release := e.hold(callKey{session: "idle"})
	if release(); len(e.subscribers) != 0 {
		t.Fatal("a session with no subscriptions is kept")
	}

	key := callKey{session: "subscribed"}
	first, release := e.hold(key)
	first.uris.Store("notes://1", nil)
	release()
	again, release := e.hold(key)
	if again != first || first.ctx.Err() != nil {
		t.Fatal("a subscription was lost between two requests")
	}
	first.uris.Clear()
	if release(); len(e.subscribers) != 0 || first.ctx.Err() == nil {
		t.Fatal("the session outlives its last subscription")
	}
}
