package disclosure

import (
	"bytes"
	"encoding/base64"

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
