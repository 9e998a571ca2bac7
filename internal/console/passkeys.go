package console

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/postern/postern/internal/passkey"
)

func (c *console) passkeysPage(v *visit) (view, error) {
	account := cmp.Or(strings.TrimSpace(v.Form.Get("account")), v.who.ID)
	if found, err := c.people.Account(v.Context(), account); err != nil || found == nil || !v.who.Manages(account) {
		return view{}, notFound(err)
	}
	keys, err := c.people.List(v.Context(), account)
	return view{Template: "passkeys", Title: "Passkeys", Section: "Passkeys", Data: map[string]any{
		"Account": account, "Own": account == v.who.ID, "Admin": v.who.Admin(), "Keys": keys, "Vouched": c.isVouched(v),
		"Origin": c.people.Origin(), "Lifetime": passkey.CodeLifetime,
	}}, err
}

func (c *console) changePasskeys(v *visit) (reply, error) {
	change := passkey.Change{Account: cmp.Or(v.PostForm.Get("account"), v.who.ID), Remove: v.PostForm.Get("remove")}
	answer, given := v.answer()
	if !given {
		return ask(c.people.BeginChange(v.Context(), v.who, change))
	}
	code, err := c.people.FinishChange(v.Context(), v.who, change, answer)
	if code != "" {
		return reply{Code: code}, err
	}
	return reply{Next: root + "passkeys?account=" + url.QueryEscape(change.Account)}, err
}
