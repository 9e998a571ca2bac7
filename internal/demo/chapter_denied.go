package demo

import "context"

func explainedDenial(ctx context.Context, t *tour) error {
	t.say("   A rule caps refunds by agents (`when: input.amount > 1000`), and its message tells the agent why.\n")
	if _, err := t.call(ctx, "shop_refund", `{"customer":42,"order":8,"amount":2400}`, "denied"); err != nil {
		return err
	}
	t.say("\n   The shop can also delete customers. That tool is not exposed, so to the agent it does not exist.\n")
	_, err := t.call(ctx, "shop_delete_customer", `{"id":42}`, "unknown_checkpoint")
	return err
}
