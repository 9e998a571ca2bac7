package demo

import (
	"context"
	"fmt"
	"io"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/payload"
)

// A chapter shows one thing. It prints only what really happened, and fails if that is not what it set out to show.
type chapter struct {
	title string
	run   func(context.Context, *tour) error
}

// The log comes last, so that it holds all the others.
var chapters = []chapter{
	{"An allowed call", allowedCall},
	{"A denial, explained", explainedDenial},
	{"A call that waits for a person", pausedCall},
	{"A receipt to an address that the agent never sees", aliasedReceipt},
	{"A hijacked agent, stopped", hijackedAgent},
	{"A live web page, closed until its person connects it", unconnectedPage},
	{"A log that can be verified", verifiedLog},
}

// tour is what the chapters work with.
type tour struct {
	out      io.Writer
	home     *home.Home
	shop     *shop
	endpoint string // of MCP
	desk     string // the support desk's origin
	agent    agent
	paused   string // the command that waits for a person
}

func (t *tour) run(ctx context.Context) error {
	for i, c := range chapters {
		t.say("\n%d. %s\n", i+1, c.title)
		if err := c.run(ctx, t); err != nil {
			return fmt.Errorf("the tour stopped at %q: %w", c.title, err)
		}
	}
	return nil
}

func (t *tour) say(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format+"\n", args...) }

func (t *tour) show(got answer) { t.say("   postern < %s", payload.Visible(got.text)) }

// call has the agent call a tool, and shows both sides. With an empty code the call must reach the shop and succeed;
// with any other, Postern must answer with that code and the shop must hear nothing.
func (t *tour) call(ctx context.Context, tool, arguments, code string) (answer, error) {
	before := t.shop.received()
	t.say("   agent   > %s %s", tool, arguments)
	got, err := t.agent.call(ctx, tool, arguments)
	if err != nil {
		return got, err
	}
	t.show(got)
	ran := t.shop.received() > before
	if got.code != code || ran != (code == "") || got.failed == ran {
		return got, fmt.Errorf("%s gave the code %q where %q was expected (reached the shop: %t)", tool, got.code, code, ran)
	}
	if !ran {
		t.say("   The shop never received this call.")
	}
	return got, nil
}
