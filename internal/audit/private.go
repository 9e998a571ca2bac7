package audit

import (
	"encoding/hex"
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

// spellings returns the clear form of a resource, and each form that Private could have given it.
func spellings(ring *keyring.Ring, resource string) []string {
	all := []string{resource}
	for public := range min(strings.Count(resource, "/")+1, maxTermDepth) {
		all = append(all, Private(ring, resource, public))
	}
	return all
}
