package fleet

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

func TestEveryAccountsTokenIsScrubbed(t *testing.T) {
	s := newSecrets(Options{Key: []byte("key")})
	var tokens []string
	for i := range 2*maxRecent + 10 {
		tokens = append(tokens, rand.Text())
		s.hide(fmt.Sprint("shop/", i), tokens[i:])
	}
	text := s.scrubber.Load().JSON([]byte(`"` + strings.Join(tokens, " ") + `"`))
	if got := strings.Count(string(text), "[postern-redacted:"); got != len(tokens) {
		t.Errorf("%d of %d tokens were scrubbed", got, len(tokens))
	}
}
