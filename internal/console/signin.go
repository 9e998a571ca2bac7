package console

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/passkey"
)

// next is where to go after signing in. It never leaves the console.
func (v *visit) next() string {
	next := v.Form.Get("next")
	if page, _, _ := strings.Cut(next, "?"); strings.HasPrefix(page, root) && path.Clean(page) == page && !strings.ContainsAny(page, "\\%\t\r\n") {
		return next
	}
	return root
}

func (c *console) signedIn(v *visit) func(cookie string, err error) (reply, error) {
	return func(cookie string, err error) (reply, error) {
		if err == nil {
			c.setCookie(v, "", cookie, passkey.SignInLifetime)
		}
		return reply{Next: v.next()}, err
	}
}

func (c *console) enrolPage(v *visit) (view, error) {
	return view{Template: "enrol", Title: "Enrol a passkey", Data: v.next()}, nil
}

func (c *console) enrol(v *visit) (reply, error) {
	code := v.PostForm.Get("code")
	if answer, given := v.answer(); given {
		return c.signedIn(v)(c.people.FinishEnrol(v.Context(), code, v.PostForm.Get("name"), answer))
	}
	_, options, err := c.people.BeginEnrol(v.Context(), code)
	return ask(options, err)
}

func (c *console) signInPage(v *visit) (view, error) {
	revision, _ := c.gate.Revision()
	data := struct {
		SSO      bool
		Next     string
		Accounts []string
	}{Next: v.next(), SSO: revision.SSO != nil}
	if c.people.NoPasskey {
		data.Accounts = slices.Sorted(maps.Keys(revision.Accounts))
	}
	return view{Template: "signin", Title: "Sign in", Data: data}, nil
}

func (c *console) signIn(v *visit) (reply, error) {
	if v.PostForm.Has("account") {
		return c.signedIn(v)(c.people.SignInUnproven(v.Context(), v.PostForm.Get("account")))
	}
	if answer, given := v.answer(); given {
		return c.signedIn(v)(c.people.FinishSignIn(v.Context(), answer))
	}
	return ask(c.people.BeginSignIn())
}

func (c *console) signOut(v *visit) (reply, error) {
	if err := c.people.SignOut(v.Context(), v.who); err != nil {
		return reply{}, err
	}
	c.dropCookie(v, "")
	return reply{Next: signInPath}, nil
}
