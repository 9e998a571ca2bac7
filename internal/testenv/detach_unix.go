//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// detach lets cmd outlive a signal to the test's process group, so that it can clean up.
// It also hands cmd and its folder to "nobody" under root, as which PostgreSQL will not run.
func detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(cmd.Dir, nobody, nobody)
}
