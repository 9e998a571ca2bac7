package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// process is a server that the benchmark started.
type process struct {
	cmd   *exec.Cmd
	url   string
	calls int // that it has answered
}

// start runs cmd and waits until it says where it listens.
func start(cmd *exec.Cmd) (*process, error) {
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines, said := bufio.NewReader(log), ""
	for {
		line, err := lines.ReadString('\n')
		if url, ok := strings.CutPrefix(line, "listening on "); ok {
			go func() { _, _ = io.Copy(os.Stderr, lines) }()
			return &process{cmd: cmd, url: strings.TrimSpace(url)}, nil
		}
		if said += line; err != nil {
			return nil, fmt.Errorf("%s ended (%w): %s", cmd.Path, cmd.Wait(), said)
		}
	}
}

func startRole(ctx context.Context, role string, args ...string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return start(cmd)
}

func (p *process) stop() {
	if p != nil && p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Signal(os.Interrupt)
		_ = p.cmd.Wait()
	}
}

// usage reads the CPU time so far and the resident memory in bytes. Both are
// zero for a process that is not ours, and on a system without /proc.
func (p *process) usage() (cpu time.Duration, memory int64) {
	if p == nil {
		return 0, 0
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	_, after, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(after)
	if len(fields) < 22 {
		return 0, 0
	}
	var user, system, pages int64
	_, _ = fmt.Sscan(fields[11]+" "+fields[12]+" "+fields[21], &user, &system, &pages)
	return time.Duration(user+system) * 10 * time.Millisecond, pages * int64(os.Getpagesize())
}
