package mcp

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/postern/postern/internal/target"
)

// statusError is an HTTP status without a reply. The body is left out: it could hold anything.
type statusError struct{ status int }

func (e *statusError) Error() string {
	hint := ""
	switch {
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		hint = "; check the service's credentials"
	case e.status/100 == 3:
		hint = ", a redirect that Postern does not follow; configure the final URL"
	}
	return fmt.Sprintf("the server answered HTTP %d%s", e.status, hint)
}

// classified marks the statuses with which a server turns a request away before it runs. After a redirect or a
// server error, the request may have run.
func (e *statusError) classified() error {
	if slices.Contains([]int{401, 403, 404, 405, 406, 413, 415, 429, 431}, e.status) {
		return turnedAway{e}
	}
	return e
}

func (e *statusError) mayBeLegacy() bool {
	return e.status == 400 || e.status == 404 || e.status == 405
}

type turnedAway struct{ error }

func (e turnedAway) Unwrap() []error {
	return []error{e.error, target.ErrNotSent, target.ErrTurnedAway}
}
