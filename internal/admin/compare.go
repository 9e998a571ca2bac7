package admin

import (
	"context"
	"fmt"
	"io"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
)

// Difference is who gains and who loses what from one revision to another.
type Difference struct {
	// The revisions, with the accounts that the store knows.
	Before *config.Revision `json:"-"`
	After  *config.Revision `json:"-"`

	Reachable   grouping        `json:"reachable"` // checkpoints, by who can newly reach them
	Unreachable grouping        `json:"unreachable"`
	Rules       []policy.Change `json:"rules"`
	Loosened    []string        `json:"loosened"` // settings other than rules
}

// Stored compiles a revision from the store.
func Stored(ctx context.Context, h *home.Home, number int64) (*config.Revision, error) {
	source, err := h.Authority.Revision(ctx, number)
	if err != nil {
		return nil, fmt.Errorf("%w; `postern revision list` shows them all", err)
	}
	revision, err := config.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("revision %d no longer compiles:\n%w", number, err)
	}
	return revision, nil
}

// Compare takes accounts from single sign-on as they are now, and leaves out disabled ones.
func Compare(ctx context.Context, h *home.Home, before, after *config.Revision) (*Difference, error) {
	roster, err := h.Identity.Roster(ctx, identity.Roster{}, 0)
	if err != nil {
		return nil, err
	}
	d := &Difference{Before: roster.Over(before), After: roster.Over(after)}
	var accounts [2]map[string]*policy.Account
	for i, revision := range []*config.Revision{d.Before, d.After} {
		all, err := h.Identity.Accounts(ctx, revision.File)
		if err != nil {
			return nil, err
		}
		accounts[i] = map[string]*policy.Account{}
		for _, a := range all {
			if account := revision.Account(a.ID); account != nil {
				accounts[i][a.ID] = account
			}
		}
	}
	d.Rules = policy.Compare(before.Policy, after.Policy, accounts[0], accounts[1])
	d.Reachable, d.Unreachable = compareReach(d.Before, d.After)
	d.Loosened = loosened(before, after)
	return d, nil
}

// Show prints the difference for a person.
func (d *Difference) Show(o Operator) {
	_, _ = io.WriteString(o.Out, config.Diff(d.Before.Source, d.After.Source))
	d.showAccess(o)
}

func (d *Difference) showAccess(o Operator) {
	d.Reachable.say(o, "\nBecomes reachable by %s:")
	d.Unreachable.say(o, "\nNo longer reachable by %s:")
	showBindings(d.Before, d.After, o)
	var narrows, widens []string
	for _, c := range d.Rules {
		if c.Widens {
			widens = append(widens, c.String())
		} else {
			narrows = append(narrows, c.String())
		}
	}
	if issuer := d.Before.Issuer(); issuer != "" && issuer != d.After.Issuer() {
		narrows = append(narrows, "sso: the tokens, grants and sign-ins of everyone from "+issuer+" end for good")
	}
	sayList(o, "Narrows", narrows)
	sayList(o, "Widens", append(widens, d.Loosened...))
	o.Say("")
}

func sayList(o Operator, heading string, lines []string) {
	if len(lines) > 0 {
		o.Say("\n%s:", heading)
	}
	for _, line := range lines {
		o.Say("  %s", line)
	}
}
