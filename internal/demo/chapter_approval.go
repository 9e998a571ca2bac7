package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/evidence"
)

func pausedCall(ctx context.Context, t *tour) error {
	t.say("   A refund over 50 needs a person. The agent is told where they can see it, and holds nothing that could approve.\n")
	got, err := t.call(ctx, "shop_refund", `{"customer":42,"order":8,"amount":300}`, "approval_required")
	if err != nil {
		return err
	}
	t.paused = got.command
	t.say("\n   It stays paused until a person reads it in the console and approves it. Then exactly this call runs, once.")
	return nil
}

// askPerson says how to approve the paused call.
func (t *tour) askPerson(ctx context.Context, origin string, noPasskey bool) error {
	page := origin + evidence.Page(evidence.ApprovalOf(t.paused))
	t.say("The refund of 300 waits for you. To decide on it:\n")
	if noPasskey {
		t.say("   Open %s and continue as \"me\".\n", page)
		t.say("   With --no-passkey a click is enough, so an agent could approve too. Only the demo allows that.\n")
		return nil
	}
	code, err := t.home.Passkeys.FirstCode(ctx, "me", actor)
	if err != nil {
		return err
	}
	t.say("   1. Open %s/console/enrol and type the code %s", origin, code)
	t.say("   2. Review and approve it at %s\n", page)
	t.say("   No passkey at hand? Run `postern demo --no-passkey`.\n")
	return nil
}

// resumeWhenDecided has the agent go on once the person has answered. The tour
// watches the store for that, or its asking would fill the audit log.
func (t *tour) resumeWhenDecided(ctx context.Context) error {
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		// An interrupt ends the waiting, and never a step under way.
		step := context.WithoutCancel(ctx)
		approval, err := t.home.Evidence.Get(step, evidence.ApprovalOf(t.paused))
		if err != nil || approval == nil {
			return err
		}
		if approval.State == evidence.Pending {
			continue
		}
		// The person may have done anything meanwhile, such as revoking the agent, so no answer is an error here.
		before, arguments := t.shop.received(), fmt.Sprintf(`{"command":%q}`, t.paused)
		t.say("\nThe refund is %s.\n\n   agent   > postern_resume %s", approval.State, arguments)
		got, err := t.agent.call(step, "postern_resume", arguments)
		if err != nil {
			got.text = err.Error()
		}
		t.show(got)
		t.say("   Calls that reached the shop: %d. Still serving; Ctrl-C ends the demo.", t.shop.received()-before)
		return nil
	}
}
