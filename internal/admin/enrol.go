package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/passkey"
)

// Enrol returns the code for an account's first passkey, and says how to use it.
func Enrol(ctx context.Context, h *home.Home, o Operator, account string) (string, error) {
	return issueCode(ctx, h, o, account, h.Passkeys.FirstCode)
}

// Recover removes an account's passkeys, and returns the code for a new one.
func Recover(ctx context.Context, h *home.Home, o Operator, account string) (string, error) {
	return issueCode(ctx, h, o, account, func(ctx context.Context, account, actor string) (string, error) {
		o.Say("Recovery removes every passkey of %s, voids what they approved, and ends the account's sign-ins, sessions and grants.\n"+
			"It is recorded, sent to the webhooks, and shown to everyone in the console for seven days.", account)
		if err := o.confirm("Recover " + account + "?"); err != nil {
			return "", err
		}
		return h.Passkeys.Recover(ctx, account, actor)
	})
}

// issueCode keeps the code out of the page's address, where history and logs would hold it.
func issueCode(ctx context.Context, h *home.Home, o Operator, account string, issue func(ctx context.Context, account, actor string) (string, error)) (string, error) {
	revision, err := h.Serving(ctx)
	if err != nil {
		return "", err
	}
	if revision.Account(account) == nil {
		return "", fmt.Errorf("there is no account %q; add it under accounts in postern.yaml, then run `postern apply`", account)
	}
	code, err := issue(ctx, account, o.Name)
	if err != nil {
		return "", err
	}
	o.Say("While `postern serve` runs, open %s/console/enrol and type the code below.\n"+
		"It works once, for %d minutes. Whoever uses it can approve as %s, so never give it to an agent.\n"+
		"The passkey can be on this computer, on a security key with a PIN, or on a phone (the browser shows a QR code).",
		cmp.Or(revision.Server.URL, "http://localhost:7420"), int(passkey.CodeLifetime.Minutes()), account)
	if revision.Server.URL == "" {
		o.Say("If you serve on another port, use that one. If Postern is on another machine, first run\n" +
			"`ssh -L 7420:localhost:7420 THAT-MACHINE`, with the same port on both sides.")
	}
	return code, nil
}
