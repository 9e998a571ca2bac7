package disclosure

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

var testKey = []byte("a key for tests")

func quote(s string) string { b, _ := json.Marshal(s); return string(b) }

func TestConfiguredValueInEverySpelling(t *testing.T) {
	const secret = `s3/cr"et<é> VALUE+9`
	s := NewScrubber(testKey, []string{secret, "true"})
	var unicode string
	for _, r := range secret {
		unicode += fmt.Sprintf(`\u%04X`, r)
	}
	for name, raw := range map[string]string{
		"plain":      quote("x " + secret + " y"),
		"unicode":    `"x ` + unicode + ` y"`,
		"name":       `{` + quote(secret) + `:true}`,
		"nested":     quote(`{"a":` + quote(`{"b":`+quote(secret)+`}`) + `}`),
		"query":      quote("https://a.example/?t=" + url.QueryEscape(secret) + "&u=1"),
		"path":       quote("line\n/" + url.PathEscape(secret)),
		"base64":     quote(base64.StdEncoding.EncodeToString([]byte(secret))),
		"basic":      quote("Basic " + base64.StdEncoding.EncodeToString([]byte("user:"+secret))),
		"base64 url": quote(base64.URLEncoding.EncodeToString([]byte("use:" + secret + "!"))),
	} {
		got := s.JSON([]byte(raw))
		if !json.Valid(got) || !strings.Contains(string(got), placeholderPrefix) || strings.Contains(string(got), "VALUE") {
			t.Errorf("%s: %s became %s", name, raw, got)
		}
	}
	clean := []byte(`{"a": true, "b": "true\n100%"}`)
	if got := s.JSON(clean); &got[0] != &clean[0] {
		t.Errorf("clean JSON became %s", got)
	}
}
