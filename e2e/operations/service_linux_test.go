package operations

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

func TestServiceInstall(t *testing.T) {
	t.Parallel()
	dir := kit.TempDir(t)
	systemctl := kit.WriteFile(t, filepath.Join(dir, "bin", "systemctl"), "#!/bin/sh\necho \"$*\" >> \"$0.log\"\n")
	_ = os.Chmod(systemctl, 0o755)
	config := kit.WriteFile(t, filepath.Join(dir, `a "100%" $HOME`, "postern.yaml"), kit.AllowAll)
	g := kit.New(t, "")
	g.Store, g.Env = testenv.File(t), []string{"PATH=" + filepath.Dir(systemctl), "XDG_CONFIG_HOME=" + dir}

	g.Run("service", "install").Fails("postern init")
	g.Run("service", "install", "--config", config, "--store", "postgres://me:secret@localhost/db").Fails("no password")
	g.Run("service", "install", "--config", config, "--print", "--user", "a\nExecStart=x").Fails("not a user's name")
	g.Run("service", "install", "--config", config, "--print", "--user", "postern").OK("User=postern", "multi-user.target")

	g.Must("service", "install", "--config", config)
	unit := filepath.Join(dir, "systemd", "user", "postern.service")
	kit.Contains(t, kit.ReadFile(t, unit), `"serve" "--config" "`+dir+`/a \"100%%\" $$HOME/postern.yaml"`)
	if analyze, err := exec.LookPath("systemd-analyze"); err == nil {
		kit.Lacks(t, kit.Run(t, exec.Command(analyze, "verify", unit)).Text(), "postern.service")
	}
	g.Must("service", "uninstall")
	kit.Contains(t, kit.ReadFile(t, systemctl+".log"), "--user enable postern\n--user restart postern\n--user disable --now postern")
	if _, err := os.Stat(unit); err == nil {
		t.Error("the unit is still there")
	}
}
