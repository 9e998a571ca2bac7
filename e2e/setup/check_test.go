package setup_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestCheckNamesDeadRules(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Write("refund", `{"amount":{"type":"number"}}`))
	start := kit.AllowAll + "services: {shop: {mcp: " + shop.HTTP() + "}}\n"
	g := kit.New(t, start)
	g.Pin()
	g.Store = filepath.Join(g.Dir, "no-such-folder", "postern.db") // check needs no store
	g.Run("check").OK("1 checkpoint")
	g.Write(start + `layers:
  - name: finance
    rules:
      - id: misspelt
        checkpoints: [shop/refund]
        when: input.amout > 1000
        deny: No.
      - id: unmatched
        checkpoints: ["shop/refunds_*"]
        deny: No.
`)
	g.Run("check").Fails(g.Config+":10:", "amout", "amount", g.Config+":13:23:", "shop/refunds_*")
	if _, err := os.Stat(filepath.Dir(g.Store)); err == nil {
		t.Fatal("check made a store")
	}
}

func TestCheckNamesRulesThatProtectLessThanTheyRead(t *testing.T) {
	t.Parallel()
	const path = `{"path":{"type":"string"}}`
	files := kit.NewTarget(t, kit.Write("make", path), kit.Destructive("replace", path))
	start := kit.AllowAll + "services: {files: {mcp: " + files.HTTP() + `, checkpoints: {"*": {resource: "files/{path:path}"}}}}` + "\n"
	g := kit.New(t, start)
	g.Pin()
	check := func(match string) kit.Output {
		g.Write(start + "layers: [{name: own, rules: [{" + match + ", deny: No.}]}]")
		return g.Run("check")
	}
	for _, selector := range []string{`files/~/.ssh/**`, `files/C:\Users\me/**`} {
		check("resources: ['"+selector+"']").Fails(g.Config+":5:", "Write the path in full")
	}
	for _, selector := range []string{`~/.ssh/**`, `C:/Users/**`, ` files/home/**`} {
		check("resources: ['"+selector+"']").Fails(g.Config+":5:", "could match")
	}
	check("effect: write").OK("does not deny files/replace")
	for _, match := range []string{"effect: [write, destructive]", "effect: write, checkpoints: [files/make]", "resources: ['files/C:/My files/~/**', '**/~']"} {
		check(match).OK("0 warnings")
	}
}

func TestCheckRefusesToServeOwnFiles(t *testing.T) {
	t.Parallel()
	g := kit.New(t, "")
	elsewhere := kit.TempDir(t)
	link := filepath.Join(elsewhere, "link")
	if err := os.Symlink(filepath.Dir(g.Dir), link); err != nil {
		t.Skip(err)
	}
	g.Env = []string{"SERVED=" + g.Dir}
	for _, service := range []string{
		`{mcp: {command: x}, base: ` + kit.Quote(g.Dir) + `}`,
		`{mcp: {command: x, args: [` + kit.Quote(link) + `]}}`,
		`{mcp: {command: x, args: [` + kit.Quote("--root="+g.Dir) + `]}}`,
		`{mcp: {command: x, args: [.], dir: .}}`,
		`{mcp: {command: x, args: ["${SERVED}"]}}`,
		`{mcp: {command: docker, args: [run, -v, ` + kit.Quote(g.Dir+":/data:ro") + `]}}`,
	} {
		g.Write("accounts: {me: {}}\nservices:\n  files: " + service)
		g.Run("check").Fails(g.Config+":3:", "holds Postern's own", "narrower folder")
	}
	g.Run("apply", "--yes").Fails("holds Postern's own")

	sibling := filepath.Dir(kit.WriteFile(t, g.Dir+"-work/file", ""))
	g.Write("accounts: {me: {}}\nservices:\n  files: {mcp: {command: x, args: [" + kit.Quote(sibling) + ", .]}}")
	g.Run("check").OK()
}
