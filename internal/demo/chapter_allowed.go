package demo

import (
	"context"
	"strings"
)

func allowedCall(ctx context.Context, t *tour) error {
	tools, err := t.agent.tools(ctx)
	if err != nil {
		return err
	}
	t.say("   The agent sees only what is pinned, exposed and its account's to use:\n   %s\n", strings.Join(tools, ", "))
	if _, err := t.call(ctx, "shop_list_orders", `{"customer":42}`, ""); err != nil {
		return err
	}
	_, err = t.call(ctx, "shop_refund", `{"customer":42,"order":7,"amount":20}`, "")
	return err
}
