package disclosure

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/service"
)

// assertionStart is how each of Postern's own assertions begins, and no other JWT. A service that echoes one would
// show the agent the resources behind its aliases.
var assertionStart = base64.RawURLEncoding.AppendEncode(nil, []byte(`{"typ":"`+service.AssertionType+`",`))

// assertions reports those in the run that begins at start and ends text.
func assertions(text []byte, start int, report func(kind string, start, end int)) {
	for len(text)-start > 2*len(assertionStart) {
		n := bytes.Index(text[start:], assertionStart)
		if n < 0 {
			return
		}
		end := reach(text, start+n, len(text), encoded)
		for parts := 1; parts < 3 && end < len(text) && text[end] == '.'; parts++ {
			end = reach(text, end+1, len(text), encoded)
		}
		report("assertion", start+n, end)
		start = end
	}
}

// webTokens reports the signed JWTs in that run which speak for someone. One that
// names no subject, issuer, audience or rights is data, such as the cursor of a list.
func webTokens(text []byte, start int, report func(kind string, start, end int)) {
	const objectStart, shortestSignature = "eyJ", 43
	for len(text)-start > 2*shortestSignature {
		n := bytes.Index(text[start:], []byte("."+objectStart))
		if n < 0 {
			return
		}
		dot := start + n
		from := dot
		for from > start && class[text[from-1]]&encoded != 0 {
			from--
		}
		start = dot + 1
		second := reach(text, start, len(text), encoded)
		if n = bytes.Index(text[from:dot], []byte(objectStart)); n < 0 || second == len(text) || text[second] != '.' {
			continue
		}
		end := second + 1
		for end < len(text) && class[text[end]]&encoded != 0 && text[end] != '/' { // a path may go on after it
			end++
		}
		if end-second > shortestSignature && payload.Get(decodeObject(text[from+n:dot]), "alg") != nil && speaksFor(decodeObject(text[start:second])) {
			report("jwt", from+n, end)
			start = end
		}
	}
}

func decodeObject(part []byte) []byte {
	object, err := base64.RawURLEncoding.AppendDecode(nil, part)
	if err != nil || payload.Check(object) != nil {
		return nil
	}
	return object
}

// exampleClaims are the subject on jwt.io, and the issuers in RFC 7519 and of Supabase's published local keys.
var exampleClaims = []string{`"1234567890"`, `"joe"`, `"supabase-demo"`}

func speaksFor(claims []byte) bool {
	if slices.Contains(exampleClaims, string(payload.Get(claims, "sub"))) || slices.Contains(exampleClaims, string(payload.Get(claims, "iss"))) {
		return false
	}
	for name := range payload.Members(claims) {
		switch strings.ToLower(strings.ReplaceAll(string(name), "_", "")) {
		case "sub", "iss", "aud", "scope", "scp", "role", "roles", "uid", "user", "userid", "username", "email":
			return true
		}
	}
	return false
}
