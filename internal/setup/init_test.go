package setup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
)

func TestAnsweringNo(t *testing.T) {
	for _, declined := range []string{"Start these", "medium risk", "Pin these"} {
		files := kit.NewTarget(t, kit.Destructive("write_file", `{"path":{"type":"string"}}`))
		command, arg := files.Child()
		dir, work := t.TempDir(), t.TempDir()
		config := filepath.Join(dir, "postern.yaml")
		var out strings.Builder
		err := Init(t.Context(), Options{
			From: kit.WriteFile(t, filepath.Join(work, ".vscode", "mcp.json"), `{"servers": {"files": {"command": `+kit.Quote(command)+
				`, "args": [`+kit.Quote(arg)+`, "${workspaceFolder}"], "env": {"A": "${input:api-key}"}}}}`),
			Home: home.Options{Config: config, Store: filepath.Join(dir, "store.db")},
			Ask:  func(string) string { return "typed-in" },
			Operator: admin.Operator{Out: &out, Confirm: func(question string) error {
				if strings.Contains(question, declined) {
					return admin.ErrDeclined
				}
				return nil
			}},
		})
		if started := len(files.Received("initialize")) > 0; started != (declined != "Start these") {
			t.Errorf("no to %q: the server was started: %t", declined, started)
		}
		written, unread := os.ReadFile(config)
		if declined == "medium risk" {
			kit.Contains(t, out.String()+string(written), "asks you first: write_file", "${API_KEY}")
			kit.Lacks(t, out.String()+string(written), "risk: medium", "typed-in")
		} else if !errors.Is(err, admin.ErrDeclined) || unread == nil {
			t.Errorf("no to %q gave %v, and wrote:\n%s", declined, err, written)
		}
	}
}
