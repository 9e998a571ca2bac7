package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the table of docs/cli.md again")

func TestReferenceListsEveryCommandAndFlag(t *testing.T) {
	const path, heading = "../../docs/cli.md", "| Command | Does | Flags |\n|---|---|---|\n"
	table := heading
	escape := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() {
			var flags []string
			cmd.InheritedFlags() // adds them to its own
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if cmd.Root().PersistentFlags().Lookup(f.Name) != nil {
					return
				}
				_, usage := pflag.UnquoteUsage(f)
				if !slices.Contains([]string{"", "false", "0", "-1", "0s", "[]"}, f.DefValue) {
					usage += " (default: " + f.DefValue + ")"
				}
				flags = append(flags, "`--"+f.Name+"` "+escape(usage))
			})
			use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "postern ")
			table += fmt.Sprintf("| `%s` | %s | %s |\n", strings.ReplaceAll(use, "|", `\|`), escape(cmd.Short), strings.Join(flags, "<br>"))
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand(new(app)))
	text, err := os.ReadFile(path)
	introduction, _, _ := strings.Cut(string(text), heading)
	if *update {
		err = os.WriteFile(path, []byte(introduction+table), 0o644)
	} else if string(text) != introduction+table {
		t.Error("docs/cli.md is out of date: run `go test ./cmd/postern -update`")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryCommandInTheManualExists(t *testing.T) {
	docs, _ := filepath.Glob("../../docs/*.md")
	examples, _ := filepath.Glob("../../examples/*/*.md")
	root, seen := rootCommand(new(app)), 0
	root.InitDefaultCompletionCmd()
	for _, path := range slices.Concat(docs, examples, []string{"../../README.md"}) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile("(?m)(?:^ *|[`(])postern ([a-z][^`)#|>\n]*)").FindAllStringSubmatch(string(text), -1) {
			seen++
			cmd, rest, err := root.Find(strings.Fields(match[1]))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: there is no command %q", path, match[1])
			}
			for _, word := range rest {
				if name, ok := strings.CutPrefix(strings.Trim(word, "[]"), "--"); ok && name != "help" && cmd.Flag(strings.Split(name, "=")[0]) == nil {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), word)
				}
			}
		}
	}
	if seen == 0 {
		t.Fatal("the manual has no commands")
	}
}
