package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/surface"
)

// guard refuses what no surface should see: a request for another host name,
// as DNS rebinding makes, one from a foreign web page, and a token in a URL.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		revision, _ := s.gate.Revision()
		refuse := func(code gate.Code, message string) {
			surface.Problem(w, &gate.Refusal{Code: code, Message: message + " The call did not run."})
		}
		switch origin := r.Header.Get("Origin"); {
		case r.URL.Path == "/healthz" || r.URL.Path == "/readyz": // probes come by address
			next.ServeHTTP(w, r)
		case !isOwnHost(r, revision.Server):
			refuse(gate.Denied, "Postern does not answer to this host name. An operator can set it as server.url.")
		case hasToken(r.URL):
			refuse(gate.Unauthenticated, "A token is never accepted in a URL. Send it as `Authorization: Bearer`.")
		case origin == "" || isOwnOrigin(r, origin, revision.Server):
			next.ServeHTTP(w, r)
		case slices.Contains(revision.Server.Origins, origin) || isForPages(r, origin, revision.File):
			shareWith(origin, next, w, r)
		default:
			refuse(gate.Denied, "Pages of this origin may not call Postern. An operator can list it in server.origins.")
		}
	})
}

func isOwnHost(r *http.Request, settings config.Server) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if config.IsLoopback(name) || r.TLS != nil { // a rebound name fails the certificate
		return true
	}
	public, err := url.Parse(settings.URL)
	return err == nil && name != "" && strings.EqualFold(name, public.Hostname())
}

func isOwnOrigin(r *http.Request, origin string, settings config.Server) bool {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	public := strings.HasPrefix(settings.URL+"/", origin+"/")
	return public || origin == scheme+r.Host && (r.TLS != nil || config.IsLoopback((&url.URL{Host: r.Host}).Hostname()))
}

func hasToken(u *url.URL) bool {
	if u.RawQuery != "" && (strings.Contains(u.RawQuery, "="+identity.TokenPrefix) || u.Query().Has("access_token")) {
		return true
	}
	return strings.Contains(u.Path, "/"+identity.TokenPrefix)
}

// shareWith lets a listed origin's pages call with a token. Cookies are not
// shared, so the console stays closed to them.
func shareWith(origin string, next http.Handler, w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "*")
	header.Add("Vary", "Origin")
	if r.Method != http.MethodOptions {
		next.ServeHTTP(w, r)
		return
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, *")
	w.WriteHeader(http.StatusNoContent)
}
