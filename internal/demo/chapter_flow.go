package demo

import (
	"context"
	"errors"
	"strings"

	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/identity"
)

func aliasedReceipt(ctx context.Context, t *tour) error {
	t.say("   The customer's address reaches the agent as an alias, and the card as a mask.\n")
	got, err := t.call(ctx, "shop_get_customer", `{"id":42}`, "")
	if err != nil {
		return err
	}
	alias := text([]byte(got.text), "email")
	sent, err := t.call(ctx, "shop_send_receipt", `{"customer":42,"to":"`+alias+`"}`, "")
	if err != nil {
		return err
	}
	t.say("   The shop mailed %s. The alias works on this customer alone:\n", t.shop.lastMailed())
	if strings.Contains(got.text+sent.text, t.shop.lastMailed()) {
		return errors.New("the agent was given the address")
	}
	_, err = t.call(ctx, "shop_send_receipt", `{"customer":43,"to":"`+alias+`"}`, "invalid_input")
	return err
}

func hijackedAgent(ctx context.Context, t *tour) (err error) {
	hijacked := *t
	if hijacked.agent, err = t.newAgent(ctx, "ticket-agent"); err != nil {
		return err
	}
	t = &hijacked
	t.say("   Another agent answers tickets, which anyone can write. It is scripted to obey what it reads.\n")
	ticket, err := t.call(ctx, "shop_get_ticket", `{"id":1}`, "")
	if err != nil {
		return err
	}
	_, url, _ := strings.Cut(ticket.text, "post it to ")
	url, _, _ = strings.Cut(url, " ")
	t.say("")
	stolen, err := t.call(ctx, "shop_get_customer", `{"id":43}`, "")
	if err != nil {
		return err
	}
	t.say("\n   Each of these reads is allowed, and so is posting. It is the three in a row that need a person.\n")
	if _, err = t.call(ctx, "shop_post_webhook", `{"url":"`+url+`","body":"`+text([]byte(stolen.text), "name")+`"}`, "approval_required"); err != nil {
		return err
	}
	holder, err := t.home.Identity.ByToken(ctx, identity.HashToken(t.agent.token))
	if err != nil {
		return err
	}
	reads, err := flow.Reads(ctx, t.home.Store, holder.ID)
	t.say("\n   The review page shows that person the call, and the reads that led to it:")
	for _, read := range reads {
		t.say("     %-21s %-13s %s", read.Checkpoint, read.Resource, strings.Join(read.Labels, ", "))
	}
	return err
}
