package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/postern/postern/bench/history"
	"github.com/postern/postern/internal/home"
)

// configuration changes no default. Every call passes a schema, a resource
// template, an entitlement, a condition and a rate limit.
const configuration = `
accounts:
  me: {groups: [support]}
services:
  echo:
    mcp: {url: %q}
    prefix: ""
    checkpoints:
      "*": {resource: "orders/{id}"}
expose:
  - {checkpoints: ["echo/*"], via: [mcp, http]}
entitle:
  - {to: ["group:support"], checkpoints: ["echo/*"], resources: ["orders/**"]}
layers:
  - name: guard
    rules:
      - {id: reserved, checkpoints: ["echo/*"], when: input.id < 1, deny: Order 0 is reserved.}
      - {id: rate, limit: {calls: 10000000, per: 1m, by: agent}}
`

// postern is the built binary, set up as a user would.
type postern struct {
	*process
	name, binary, config, store, token string
	aged                               int // audit records that it starts with
}

func (p *postern) start(ctx context.Context, echo string) (err error) {
	if err := errors.Join(os.Mkdir(filepath.Dir(p.config), 0o700), os.WriteFile(p.config, fmt.Appendf(nil, configuration, echo), 0o600)); err != nil {
		return err
	}
	for _, args := range []string{"pin --yes", "apply --yes", "token create --account me --agent bench"} {
		if p.token, err = output(p.command(ctx, args)); err != nil {
			return err
		}
	}
	if err := history.Fill(ctx, home.Options{Config: p.config, Store: p.store}, p.aged, p.aged/100); err != nil {
		return err
	}
	p.process, err = start(p.command(ctx, "serve --listen 127.0.0.1:0"))
	return err
}

func (p *postern) command(ctx context.Context, args string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.binary, strings.Fields(args)...)
	cmd.Env = append(os.Environ(), "POSTERN_CONFIG="+p.config, "POSTERN_STORE="+p.store)
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %s", cmd, failed.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// audit stops Postern and checks that every call is in a log that verifies.
func (p *postern) audit(ctx context.Context) error {
	p.stop()
	for _, outcome := range []string{"allowed", "succeeded"} {
		list := p.command(ctx, "audit list --json --agent bench --outcome "+outcome)
		out, err := list.StdoutPipe()
		if err = errors.Join(err, list.Start()); err != nil {
			return err
		}
		count := 0
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if bytes.Contains(lines.Bytes(), []byte(`"action":"invoke"`)) {
				count++
			}
		}
		if err := list.Wait(); err != nil {
			return err
		}
		if count != p.calls {
			return fmt.Errorf("%d calls were answered, but %d are recorded as %s", p.calls, count, outcome)
		}
	}
	return p.verify(ctx)
}

// verify watches the memory itself, since the peak that the system reports for a child starts at its parent's.
func (p *postern) verify(ctx context.Context) error {
	var said strings.Builder
	cmd, began, ended, peak := p.command(ctx, "audit verify"), time.Now(), make(chan error, 1), int64(0)
	cmd.Stdout, cmd.Stderr = &said, &said
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(10 * time.Millisecond):
			_, _, most := (&process{cmd: cmd}).usage()
			peak = max(peak, most)
		case err := <-ended:
			fmt.Printf("%s: each of %d calls has its decision and its outcome. %s That took %.2f s and %d MB.\n",
				p.name, p.calls, strings.TrimSpace(said.String()), time.Since(began).Seconds(), peak/1e6)
			return err
		}
	}
}
