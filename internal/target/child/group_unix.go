//go:build unix

package child

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// The guard leads the group and reads a pipe that only Postern holds. However Postern ends, the kernel closes that
// pipe, and the guard then ends the group. Linux's parent-death signal would reach no grandchild, and macOS has none.
const guardScript = `trap '' HUP INT TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0`

type group struct {
	mu    sync.Mutex
	guard *exec.Cmd // nil once reaped; until then the group's number cannot be reused
	leash io.Closer
	child *exec.Cmd
}

// startInGroup starts the guard first, so that there is no moment at which the child has none.
func startInGroup(cmd *exec.Cmd) (*group, error) {
	guard := exec.Command("/bin/sh", "-c", guardScript, "postern-guard")
	guard.Dir, guard.Env = "/", []string{"PATH=/usr/bin:/bin"}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leash, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("a stdio service needs /bin/sh, which ends it if Postern is killed: %w", err)
	}
	g := &group{guard: guard, leash: leash, child: cmd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.end()
		return nil, err
	}
	return g, nil
}

func (g *group) signal(s syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.guard != nil {
		_ = syscall.Kill(-g.guard.Process.Pid, s) // fails only if nobody is left
	}
}

func (g *group) interrupt() { g.signal(syscall.SIGTERM) }

func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	_ = g.child.Process.Kill() // in case it left the group
}

func (g *group) end() {
	g.signal(syscall.SIGKILL)
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.leash.Close()
	_ = g.guard.Wait() // it was killed
	g.guard = nil
}
