package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
)

const maxForm = 256 << 10

// A role is who may reach a route. Each includes those before it.
type role int

const (
	anyone role = iota
	member
	auditor
	admin
)

func (r role) heldBy(who *passkey.Person) bool {
	return r == anyone || who != nil && (r == member || r == auditor && who.Auditor() || who.Admin())
}

// forbidden is a refusal that no other input would mend.
type forbidden string

func (f forbidden) Error() string { return string(f) }

// A visit is one request, with its form parsed.
type visit struct {
	*http.Request
	w   http.ResponseWriter
	who *passkey.Person // nil only on a route for anyone
}

// answer is the passkey's answer. A form that needs one is posted twice: first
// without it, to get the question.
func (v *visit) answer() (answer []byte, given bool) {
	return []byte(v.PostForm.Get("answer")), v.PostForm.Has("answer")
}

func (v *visit) wantsJSON() bool { return v.Header.Get("Accept") == "application/json" }

func (v *visit) json(status int, value any) {
	v.w.Header().Set("Content-Type", "application/json")
	v.w.WriteHeader(status)
	_ = json.MarshalWrite(v.w, value) // only a closed connection fails it
}

// redirect leaves it to the script to go on, if that is who asks: it could not follow to another site.
func (v *visit) redirect(to string) {
	if v.Header.Get(secretHeader) == "" {
		http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
		return
	}
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusNoContent)
}

// A reply is what follows an act.
type reply struct {
	Options jsontext.Value `json:"options,omitzero"` // ask the passkey this, and post again
	Next    string         `json:"next,omitempty"`   // go here
	Code    string         `json:"code,omitempty"`   // show this enrolment code, which no address may hold
	Ticket  string         `json:"ticket,omitempty"` // hand this to the page that opened the window
}

func ask(options jsontext.Value, err error) (reply, error) { return reply{Options: options}, err }

// withPasskey serves both posts of a form whose act takes a passkey, which signs scope.
// Act runs in the commit that spends the answer, and then gives the reply after it.
func (c *console) withPasskey(v *visit, purpose, scope string, act func(*store.Tx) error, then func() (reply, error)) (reply, error) {
	answer, given := v.answer()
	if !given {
		return ask(c.people.Ask(v.Context(), v.who, purpose, []byte(scope)))
	}
	err := c.people.Act(v.Context(), v.who, purpose, []byte(scope), answer, func(tx *store.Tx, _ *passkey.Proof) error { return act(tx) })
	if err != nil {
		return reply{}, c.people.Refused(v.Context(), v.who, purpose, err)
	}
	return then()
}

// handle is the one way to add a route, so that none is without a role.
func (c *console) handle(pattern string, need role, serve func(*visit) error) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		var err error
		switch lacks := c.lacksSecret(r); {
		case lacks && r.Method == http.MethodGet:
			err = c.render(v, http.StatusOK, view{Template: "opening", Title: "Opening"})
		case lacks:
			err = forbidden("this form needs JavaScript")
		default:
			if err = c.admit(v, need); err == nil {
				err = serve(v)
			}
		}
		if err != nil {
			c.fail(v, err)
		}
	})
}

// page adds a route that only shows.
func (c *console) page(path string, need role, show func(*visit) (view, error)) {
	c.handle("GET "+path, need, func(v *visit) error {
		shown, err := show(v)
		if err != nil {
			return err
		}
		return c.render(v, http.StatusOK, shown)
	})
}

// act adds a route that a form is posted to.
func (c *console) act(path string, need role, do func(*visit) (reply, error)) {
	c.handle("POST "+path, need, func(v *visit) error {
		switch done, err := do(v); {
		case err != nil:
			return err
		case v.wantsJSON():
			v.json(http.StatusOK, done)
		case done.Next == "":
			return evidence.Refusal("this takes a passkey, which needs JavaScript")
		default:
			v.redirect(done.Next)
		}
		return nil
	})
}

// admit finds the person by their cookie alone. An agent's token is never looked at.
func (c *console) admit(v *visit, need role) (err error) {
	if cookie := c.readCookie(v, ""); cookie != "" {
		if v.who, err = c.people.Person(v.Context(), cookie); err != nil && !errors.Is(err, passkey.ErrSignedOut) {
			return err
		}
	}
	switch {
	case need.heldBy(v.who):
	case v.who == nil:
		return passkey.ErrSignedOut
	case need == auditor:
		return forbidden("this takes the role auditor or admin. An operator can add one under your account's roles in postern.yaml")
	default:
		return forbidden("this takes the role admin. An operator can add it under your account's roles in postern.yaml")
	}
	v.Body = http.MaxBytesReader(v.w, v.Body, maxForm)
	if v.ParseForm() != nil {
		return evidence.Refusal("this form is malformed, or larger than 256 KiB")
	}
	texts := []string{v.URL.Path}
	for _, values := range v.Form {
		texts = append(texts, values...)
	}
	if all := strings.Join(texts, " "); !utf8.ValidString(all) || strings.ContainsRune(all, 0) {
		return evidence.Refusal("this address or form holds bytes that are not text")
	}
	return nil
}

// fail is the one place where an error becomes a status and a message.
func (c *console) fail(v *visit, err error) {
	status, title, message := http.StatusBadRequest, "That did not work", err.Error()
	_, refused := errors.AsType[evidence.Refusal](err)
	switch _, barred := errors.AsType[forbidden](err); {
	case errors.Is(err, passkey.ErrSignedOut) && v.Method == http.MethodGet && !v.wantsJSON():
		v.redirect(signInPath + "?next=" + url.QueryEscape(v.URL.RequestURI()))
		return
	case errors.Is(err, passkey.ErrSignedOut):
		status, message = http.StatusUnauthorized, "you are not signed in; reload the page to sign in"
	case errors.Is(err, evidence.ErrNotFound):
		status, title = http.StatusNotFound, "Not found"
	case barred:
		status, title = http.StatusForbidden, "Not allowed"
	case !refused:
		if v.Context().Err() == nil {
			c.log.Error("console", "route", v.Pattern, "error", err)
		}
		status, title, message = http.StatusServiceUnavailable, "Postern is in trouble", "Postern could not finish this; its log says why. Reload to see how things stand"
		v.who = nil // the frame around a signed-in page needs the store too
	}
	if v.wantsJSON() {
		v.json(status, map[string]string{"error": sentence(message)})
	} else if c.render(v, status, view{Template: "error", Title: title, Data: map[string]string{"Title": title, "Message": sentence(message)}}) != nil {
		http.Error(v.w, sentence(message), status)
	}
}
