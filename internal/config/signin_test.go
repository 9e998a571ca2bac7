package config

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestSignInExamples(t *testing.T) {
	for _, page := range []string{"sign-in.md", "team.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, example := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(text, -1) {
			if _, err := Parse(example[1]); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestUnsafeSignInSettings(t *testing.T) {
	for text, cause := range map[string]string{
		"sso: {issuer: 'http://id.example', client_id: a}":                                    "https address",
		"sso: {issuer: 'https://id.example'}":                                                 "client_id",
		"sso: {issuer: 'https://id.example', client_id: a, max_age: 10m}":                     "stale",
		"sso: {issuer: 'https://id.example', client_id: a, claims: {attributes: {id: mail}}}": "already has a meaning",
		"workloads: {ci: {issuer: 'https://id.example', subject: '*', account: me}}":          "strangers",
		"workloads: {ci: {issuer: 'https://id.example', subject: a, account: other}}":         "needs an account",
		"limits: {access_token: 2h}":                                                          "1s to 1h",
	} {
		if _, err := Parse([]byte("accounts: {me: {}}\n" + text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", text, err, cause)
		}
	}
}
