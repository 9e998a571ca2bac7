package change

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// offers gives what the shell is offered for the last of these words.
func offers(g *kit.Gateway, words ...string) (found []string) {
	for line := range strings.Lines(g.Must(append([]string{"__completeNoDesc"}, words...)...)) {
		if !strings.HasPrefix(line, ":") {
			found = append(found, strings.TrimSpace(line))
		}
	}
	return found
}

func TestCompletion(t *testing.T) {
	r := serve(t, rights)
	r.shop.Publish(append(tools(), kit.Read("re$(id)", ""))...)
	r.Pin()
	for line, want := range map[string]string{
		"rollb":                           "rollback",
		"rollback ":                       "1",
		"diff 1 ":                         "1",
		"diff 1 1 ":                       "",
		"revoke --agent ":                 "coder",
		"account disable ":                "lead me",
		"pause ":                          "shop",
		"audit list --checkpoint shop/re": "shop/read shop/refund",
		"explain --via m":                 "mcp",
		"token list --account ":           "lead me",
	} {
		if got := strings.Join(offers(r.Gateway, strings.Split(line, " ")...), " "); got != want {
			t.Errorf("%q offers %q", line, got)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		r.Run("completion", shell).OK("__complete")
	}
}

func TestCompletionInBash(t *testing.T) {
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		testenv.Missing(t, "bash-completion")
	}
	r := serve(t, rights)
	shell := r.Command()
	shell.Path, shell.Args = "/bin/bash", []string{"bash", "-c", `. ` + library + `
		postern() { "$0" "$@"; }
		. <(postern completion bash)
		COMP_LINE='postern revoke --agent c' COMP_WORDS=($COMP_LINE) COMP_CWORD=3 COMP_POINT=${#COMP_LINE}
		__start_postern
		echo "offered: ${COMPREPLY[*]}."`, shell.Path}
	kit.Run(t, shell).OK("offered: coder.")
}

func TestEveryListingTakesJSON(t *testing.T) {
	r := serve(t, rights)
	r.call("refund", `{"id":1}`).Want(200, "")
	listed := 0
	for _, group := range offers(r.Gateway, "") {
		if !slices.Contains(offers(r.Gateway, group, "l"), "list") {
			continue
		}
		for line := range strings.Lines(r.Must(group, "list", "--json")) {
			if listed++; line[0] != '{' || !jsontext.Value(line).IsValid() {
				t.Errorf("%s list printed %q", group, line)
			}
		}
	}
	if listed < 5 {
		t.Errorf("only %d lines were listed", listed)
	}
}
