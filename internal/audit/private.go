package audit

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/keyring"
)

// Private returns a resource as it is logged when it holds a sensitive value: past
// its public segments, each is a keyed identifier. A search for the clear form finds it.
func Private(ring *keyring.Ring, resource string, public int) string {
	segments := strings.Split(resource, "/")
	for i := public; i < len(segments); i++ {
		mac := ring.MAC("audit/resource", []byte(segments[i]))
		segments[i] = "~" + hex.EncodeToString(mac[:10])
	}
	return strings.Join(segments, "/")
}

var keyedSegment = regexp.MustCompile(`(^|/)~[0-9a-f]{20}(/|$)`)

// PublicPart returns the segments of a logged resource that come before its first keyed identifier, if it has one.
func PublicPart(resource string) (public string, keyed bool) {
	if at := keyedSegment.FindStringIndex(resource); at != nil {
		return resource[:at[0]], true
	}
	return resource, false
}

// spellings returns the clear form of a resource, and each form that Private could have given it.
func spellings(ring *keyring.Ring, resource string) []string {
	all := []string{resource}
	for public := range min(strings.Count(resource, "/")+1, maxTermDepth) {
		all = append(all, Private(ring, resource, public))
	}
	return all
}
