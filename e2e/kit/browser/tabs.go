package browser

import (
	"context"
	"sync/atomic"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/e2e/kit"
)

// NewTab opens another tab of the same browser, with the same cookies and no authenticator.
func (b *Browser) NewTab(options ...chromedp.ContextOption) *Browser {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.Context, options...)
	b.t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		b.t.Fatalf("opening a tab: %v", err)
	}
	tab := &Browser{Context: ctx, t: b.t}
	go tab.listen(chromedp.Console(ctx))
	return tab
}

// Popup returns the window that open causes this tab to open.
func (b *Browser) Popup(open func()) *Browser {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, kit.Patience)
	defer cancel()
	opened := chromedp.WaitNewTarget(ctx, func(info *target.Info) bool { return info.URL != "" })
	open()
	select {
	case id := <-opened:
		return b.NewTab(chromedp.WithTargetID(id))
	case <-ctx.Done():
		b.t.Fatalf("no window opened; the page says:\n%s\n%s", b.Text(), b.Problems())
		return nil
	}
}

var borrowed atomic.Int64

// Borrow gives this tab copies of another's passkeys, since a virtual authenticator serves one tab.
// Each copy's counter starts above those of all earlier ones, or Postern would take it for a clone.
func (b *Browser) Borrow(from *Browser) {
	b.t.Helper()
	Call(b, webauthn.Enable, webauthn.EnableParams{})
	b.NewAuthenticator()
	for _, key := range Call(from, webauthn.GetCredentials, webauthn.GetCredentialsParams{AuthenticatorID: from.Authenticator}).Credentials {
		// The library's own type always sends a member that Chromium refuses.
		Call(b, cdp.Command[map[string]any, struct{}]{Method: "WebAuthn.addCredential"}, map[string]any{"authenticatorId": b.Authenticator, "credential": map[string]any{
			"credentialId": key.CredentialID, "isResidentCredential": true, "rpId": key.RpID, "privateKey": key.PrivateKey,
			"userHandle": key.UserHandle, "signCount": borrowed.Add(100),
		}})
	}
}
