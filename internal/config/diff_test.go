package config

import (
	"strings"
	"testing"
)

func TestDiff(t *testing.T) {
	active := Source{[]byte(base), pin(t, base, nil, "get", "refund")}
	if got := Diff(active, active); got != "" {
		t.Errorf("got %q", got)
	}
	if got := Diff(active, Source{[]byte("# note\n" + edit(t, "{groups: [support]}", "\n    groups:\n      - support")), active.Lock}); got != "Only comments or layout differ.\n" {
		t.Errorf("got %q", got)
	}

	text := strings.NewReplacer("1000", "5000", "refund: {", "refund: {risk: low, ", "{groups: [finance]}", "{attributes: {a: \"x\\u202ey\"}}").Replace(base)
	got := Diff(active, Source{[]byte(text), pin(t, text, active.Lock, "get", "refund", "close")})
	for _, want := range []string{
		`  - layers.finance.rules: {id: cap, checkpoints: [shop/refund], when: "input.amount > 1000", deny: "Too much."}`,
		`  + layers.finance.rules: {id: cap, checkpoints: [shop/refund], when: "input.amount > 5000", deny: "Too much."}`,
		"  + services.shop.checkpoints.refund.risk: low\n", "  + shop/close@1 (write, medium risk)\n", "risk falls from medium to low",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "\u202e") || strings.Contains(got, "expose") {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}

func TestDiffMasksCredentials(t *testing.T) {
	text := `services:
  a:
    mcp:
      command: server # was --token hush0
      args: [--api-key, hush1, --password=hush2, "postgres://me:hush3@db/x", --header, "Authorization: Bearer hush4", -c, "run --token hush5 --fast"]
      env: {MY_TOKEN: &t "hush\x36", COPY: *t, NODE_OPTIONS: --require evil.js, KEPT_TOKEN: "${KEPT}", CONFIG: '{"secret": "hush7"}'}
  b:
    mcp: {url: "https://b.example/?a=1&api_key=hush8", headers: {Authorization: Basic hush9, X-Key: hush9}}
webhooks:
  chat: {url: "https://chat.example/services/hush11", secret: whsec_hush12}
`
	got := Diff(Source{}, Source{Config: []byte(text)})
	for _, want := range []string{"evil.js", "${KEPT}", "postgres://me:<credential", "--fast", "https://chat.example/<credential", "https://b.example/?a=1&api_key=<credential"} {
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Fatalf("want %s and no credential in\n%s", want, got)
		}
	}
	got = Diff(Source{Config: []byte(text)}, Source{Config: []byte(strings.Replace(text, "Basic hush9", "Basic hush10", 1))})
	if strings.Count(got, "Authorization") != 2 || strings.Contains(got, "hush") {
		t.Errorf("a changed credential should show as changed:\n%s", got)
	}
}
