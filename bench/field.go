package main

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// contender is one way of reaching the echo server.
type contender struct {
	name    string
	url     string
	token   string
	rest    bool     // Postern's HTTP API, not MCP
	process *process // whose CPU time and memory count
}

const yardstick = "reverse proxy"

// field is all the contenders.
type field struct {
	contenders []contender
	processes  []*process
	posterns   []*postern
	dir        string // of their files
}

func startField(ctx context.Context, o options) (*field, error) {
	f := new(field)
	if err := requireLoopback("http://" + o.echo); err != nil {
		return f, err
	}
	target := ""
	for _, role := range [][2]string{{"echo", "direct"}, {"proxy", yardstick}, {"tuned", "tuned proxy"}, {"sdk", "go-sdk pass-through"}} {
		listen := "127.0.0.1:0"
		if target == "" {
			listen = o.echo
		}
		p, err := startRole(ctx, role[0], listen, target)
		if err != nil {
			return f, err
		}
		if target == "" {
			target = p.url
		}
		f.processes = append(f.processes, p)
		f.contenders = append(f.contenders, contender{name: role[1], url: p.url + "/mcp", process: p})
	}
	if err := f.startPosterns(ctx, o, target+"/mcp"); err != nil {
		return f, err
	}
	for _, gateway := range o.gateways {
		f.contenders = append(f.contenders, contender{name: gateway[0], url: gateway[1]})
	}
	f.contenders = slices.DeleteFunc(f.contenders, func(c contender) bool { return !o.only.MatchString(c.name) })
	return f, nil
}

func (f *field) startPosterns(ctx context.Context, o options, echo string) (err error) {
	if f.dir, err = os.MkdirTemp("", "postern-bench"); err != nil {
		return err
	}
	if o.binary == "" {
		o.binary = filepath.Join(f.dir, "postern")
		if _, err := output(exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", o.binary, "./cmd/postern")); err != nil {
			return err
		}
	}
	f.posterns = []*postern{{name: "Postern, MCP"}}
	if o.postgres != "" {
		f.posterns = append(f.posterns, &postern{name: "Postern, PostgreSQL", store: o.postgres})
	}
	if o.aged > 0 {
		f.posterns = append(f.posterns, &postern{name: "Postern, full store", aged: o.aged})
	}
	for i, p := range f.posterns {
		p.binary, p.config = o.binary, filepath.Join(f.dir, fmt.Sprint(i), "postern.yaml")
		if err := p.start(ctx, echo); err != nil {
			return err
		}
		f.contenders = append(f.contenders, contender{name: p.name, url: p.url + "/mcp", token: p.token, process: p.process})
		if i == 0 {
			f.contenders = append(f.contenders, contender{name: "Postern, HTTP", url: p.url + "/v1/invoke", token: p.token, process: p.process, rest: true})
		}
	}
	return nil
}

func (f *field) stop() error {
	for _, p := range f.posterns {
		p.stop()
	}
	for _, p := range f.processes {
		p.stop()
	}
	return os.RemoveAll(f.dir)
}

// compare gives each contender a warm-up and then its turns, in rotation.
func (f *field) compare(ctx context.Context, c benchCase, o options) ([]row, error) {
	rows := make([]row, len(f.contenders))
	for round := -1; round < o.rounds; round++ {
		for i, who := range f.contenders {
			length := o.turn
			if round < 0 {
				length = 300 * time.Millisecond
			}
			t, err := measure(ctx, who, c, length)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who.name, err)
			}
			if who.process != nil {
				who.process.calls += t.calls
			}
			if round >= 0 {
				rows[i] = row{benchCase: c.name, contender: who.name, turns: append(rows[i].turns, t)}
			}
		}
	}
	return rows, nil
}

func requireLoopback(address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	if ip, err := netip.ParseAddr(u.Hostname()); u.Hostname() != "localhost" && (err != nil || !ip.IsLoopback()) {
		return fmt.Errorf("%s is not on loopback, and load goes nowhere else", address)
	}
	return nil
}
