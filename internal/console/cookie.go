package console

import (
	"crypto/hmac"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Browsers send the cookies of localhost to all its ports, and let each port plant them, so a server that an agent
// runs would share the console's. There a cookie counts only together with a secret that the console's script keeps
// in the storage of its own origin, port included, and sends in this header.
const secretHeader = "Postern-Browser"

// onLocalhost reports whether the console shares its host name with whatever else runs on the person's machine.
func (c *console) onLocalhost() bool {
	origin, err := url.Parse(c.people.Origin())
	return err == nil && origin.Hostname() == "localhost"
}

// lacksSecret reports whether a browser came without the secret, as it does when it follows a link. No page can make
// a browser leave out Sec-Fetch-Mode, so a browser is never given a cookie that counts by itself.
func (c *console) lacksSecret(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Mode") != "" && r.Header.Get(secretHeader) == "" && c.onLocalhost()
}

// cookie is the sign-in's, or with a suffix that of a trip to another site. It is Lax so that
// the link in a notice opens its page; no page acts.
func (c *console) cookie(suffix string) *http.Cookie {
	cookie := &http.Cookie{Name: "postern-" + c.installation + suffix, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if strings.HasPrefix(c.people.Origin(), "https:") { // the prefix keeps other hosts of the domain from planting one
		cookie.Name, cookie.Path, cookie.Secure = "__Host-"+cookie.Name, "/", true
	}
	return cookie
}

// bound returns a cookie's value with the tag that ties it to the visitor's secret.
func (c *console) bound(v *visit, value string) string {
	tag := c.home.Keys.MAC("console cookie", []byte(v.Header.Get(secretHeader)), []byte(value))
	return value + "." + base64.RawURLEncoding.EncodeToString(tag[:16])
}

func (c *console) setCookie(v *visit, suffix, value string, lifetime time.Duration) {
	cookie := c.cookie(suffix)
	cookie.Value, cookie.MaxAge = c.bound(v, value), int(lifetime.Seconds())
	http.SetCookie(v.w, cookie)
}

func (c *console) dropCookie(v *visit, suffix string) {
	cookie := c.cookie(suffix)
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
}

// readCookie returns what setCookie gave this same visitor, or "".
func (c *console) readCookie(v *visit, suffix string) string {
	for _, cookie := range v.CookiesNamed(c.cookie(suffix).Name) {
		value := cookie.Value[:max(0, strings.LastIndexByte(cookie.Value, '.'))]
		if hmac.Equal([]byte(cookie.Value), []byte(c.bound(v, value))) {
			return value
		}
	}
	return ""
}
