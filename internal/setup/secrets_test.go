package setup

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/setup/clientfile"
)

func (k keeping) expand(text string) string {
	return replace(references, text, func(m []string) string { return k[m[1]] })
}

func TestSecretsLeaveArguments(t *testing.T) {
	const secret, random = "hunter-two", "x9Fq2LmZ7rTb4Wc8Yd1Ke6Hn"
	for _, args := range [][]string{
		{"--api-key", secret}, {"--accessToken=" + secret}, {"-e", "GITHUB_PAT=" + secret}, {"--header", "Authorization: Bearer " + secret},
		{"postgresql://app:" + secret + "@db.example/main"}, {"--dsn=redis://:a@" + secret + "@db.example"},
		{"https://a.example/mcp?region=1&api_key=" + secret}, {"--config", `{"user":"me","apiKey":"a b, ` + secret + `"}`},
		{"Server=db;Password=" + secret + ";Database=main"}, {"-c", "TOKEN=" + secret + " server"}, {"-c", "server --password '" + secret + "'"},
		{"--password=a, " + secret}, {"ghp_" + random}, {"https://a.example/s/" + random + "/mcp"}, {"--secret", "/" + secret + "+a/b="},
	} {
		k, original := keeping{}, strings.Join(args, " ")
		k.move("svc", &clientfile.Server{Args: args})
		moved := strings.Join(args, " ")
		if strings.Contains(moved, secret) || strings.Contains(moved, random) || k.expand(moved) != original {
			t.Errorf("%s became %s", original, moved)
		}
	}
}

func TestOrdinaryValuesStay(t *testing.T) {
	s := clientfile.Server{
		Args: []string{"-y", "@scope/server-token-counter@1.2.3", "/srv/a1b2c3d4e5f6a7b8c9d0e1f2", "--key-file", "id.pem", "--no-auth", "--verbose",
			"image@sha256:0123456789abcdef0123456789abcdef", "git+https://a.example/r@0123456789abcdef0123456789abcdef", "-e", "GITHUB_TOKEN"},
		Env: map[string]string{"AWS_REGION": "eu-central-1", "USE_AUTH": "true", "MAX_TOKENS": "100000000", "GOOGLE_CREDENTIALS": "/etc/key.json",
			"DATABASE_ID": "0123456789abcdef0123456789abcdef", "AUTH_URL": "https://a.example/login", "PATH": "/bin:/usr/bin", "AUTHOR": "the operator"},
	}
	k := keeping{}
	if k.move("svc", &s); len(k) != 0 {
		t.Errorf("moved %v", k)
	}
}

func TestSecretsKeepApart(t *testing.T) {
	k := keeping{"A_TOKEN": "from an earlier set-up"}
	s := clientfile.Server{URL: "https://me:p%40ss@a.example/mcp", Headers: map[string]string{"Token": "new value"}}
	k.move("a", &s)
	if s.URL != "https://a.example/mcp" || s.Headers["Token"] != "${A_TOKEN_2}" || k.expand(s.Headers["Authorization"]) != "Basic bWU6cEBzcw==" {
		t.Errorf("%+v with %v", s, k)
	}
}
