package browser

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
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

// Popup returns the window that open causes this tab to open, once that has loaded.
func (b *Browser) Popup(open func()) *Browser {
	b.t.Helper()
	windows := func() []*target.Info { return Call(b, target.GetTargets, target.GetTargetsParams{}).TargetInfos }
	before := windows()
	open()
	var opened target.ID
	b.wait("a window opens", func() bool {
		for _, w := range windows() {
			if w.OpenerID != "" && strings.HasPrefix(w.URL, "http") && !slices.ContainsFunc(before, func(old *target.Info) bool { return old.TargetID == w.TargetID }) {
				opened = w.TargetID
			}
		}
		return opened != ""
	})
	window := b.NewTab(chromedp.WithTargetID(opened))
	window.Until(`location.href !== "about:blank" && ` + loaded)
	return window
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
