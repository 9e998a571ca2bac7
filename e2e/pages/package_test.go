package pages

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

func TestLibraryPacksForNpm(t *testing.T) {
	t.Parallel()
	web, dir := filepath.Join(kit.Root(t), "web"), kit.TempDir(t)
	tools := filepath.Join(web, "node_modules", ".bin")
	if _, err := os.Stat(tools); err != nil {
		testenv.Missing(t, "tsc: run `npm ci --prefix web`")
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(web, "page"))); err != nil {
		t.Fatal(err)
	}
	app := kit.TempDir(t)
	run := func(dir, program string, args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", program, err, out)
		}
		return string(out)
	}
	kit.Contains(t, run(dir, "npm", "pack", "--offline", "--pack-destination", app), "total files: 3")
	packed, _ := filepath.Glob(filepath.Join(app, "*.tgz"))
	kit.WriteFile(t, filepath.Join(app, "package.json"), `{"type": "module"}`)
	kit.WriteFile(t, filepath.Join(app, "app.ts"), typedApp)
	run(app, "npm", "install", "--offline", "--no-audit", packed[0])
	run(app, filepath.Join(tools, "tsc"), "--strict", "--module", "nodenext", "app.ts")
	kit.Contains(t, run(app, "node", "app.js"), `"name":"solve"`) // as a server that renders the page runs it
}

const typedApp = `import { postern } from "postern-page";
interface Ticket { id: number; subject: string }
const tickets: readonly Ticket[] = [{ id: 1, subject: "Charged twice" }];
postern.start("https://postern.example");
postern.declare({ records: { tickets: { id: "show" } } });
postern.show({ records: { tickets } });
postern.offer({ name: "solve", description: "Solves a ticket.", effect: "write" }, (_, call) => call.command);
// @ts-expect-error: there is no such effect
postern.offer({ name: "other", description: "", effect: "reads" }, () => {});
console.log(JSON.stringify(postern.manifest()));
`
