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

// usage reads the CPU time so far, and the resident memory in bytes, now and at its peak. All are
// zero for a process that is not ours, and on a system without /proc.
func (p *process) usage() (cpu time.Duration, memory, peak int64) {
	if p == nil {
		return 0, 0, 0
	}
	read := func(file, after string) []string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
		_, rest, _ := strings.Cut(string(text), after)
		return strings.Fields(rest)
	}
	stat, now, most := read("stat", ") "), read("status", "VmRSS:"), read("status", "VmHWM:")
	if len(stat) < 13 || len(now) == 0 || len(most) == 0 {
		return 0, 0, 0
	}
	var user, system int64
	_, _ = fmt.Sscan(strings.Join([]string{stat[11], stat[12], now[0], most[0]}, " "), &user, &system, &memory, &peak)
	return time.Duration(user+system) * 10 * time.Millisecond, memory << 10, peak << 10
}
