// Bench compares Postern with what a call costs without it. All contenders take
// turns within one run, because only ratios from one run mean anything on a
// noisy machine. docs/performance.md has the method and the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"time"
)

type options struct {
	cases    *regexp.Regexp
	only     *regexp.Regexp
	rounds   int
	turn     time.Duration
	binary   string
	postgres string
	aged     int
	echo     string
	gateways [][2]string // name and URL
	chart    string
}

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		exit(play(role, os.Args[1:]))
	}
	o := options{cases: regexp.MustCompile(""), only: regexp.MustCompile("")}
	pattern := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) {
			*into, err = regexp.Compile(text)
			return err
		}
	}
	flag.Func("cases", "run only the cases whose names match this `pattern`", pattern(&o.cases))
	flag.Func("only", "run only the contenders whose names match this `pattern`", pattern(&o.only))
	flag.IntVar(&o.rounds, "rounds", 3, "turns for each contender; the median is reported")
	flag.DurationVar(&o.turn, "turn", 2*time.Second, "length of one turn")
	flag.StringVar(&o.binary, "binary", "", "measure this `build` of Postern (default: build the checkout)")
	flag.StringVar(&o.postgres, "postgres", "", "also measure Postern on the empty database at this `URL`")
	flag.IntVar(&o.aged, "aged", 0, "also measure Postern on a store that has this many audit `records`, and a hundredth as many delegations")
	flag.StringVar(&o.echo, "echo", "127.0.0.1:0", "where the echo server listens; fix it for -gateway")
	flag.StringVar(&o.chart, "chart", "", "write the ratios as an SVG chart to this `file`")
	flag.Func("gateway", "also measure `NAME=URL`, a gateway on loopback in front of the echo server", func(text string) error {
		name, url, _ := strings.Cut(text, "=")
		o.gateways = append(o.gateways, [2]string{name, url})
		return requireLoopback(url)
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, o options) (err error) {
	f, err := startField(ctx, o)
	defer func() { err = errors.Join(err, f.stop()) }()
	if err != nil {
		return err
	}
	var table []row
	for _, c := range cases {
		if !o.cases.MatchString(c.name) {
			continue
		}
		rows, err := f.compare(ctx, c, o)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		printRows(rows)
		table = append(table, rows...)
	}
	if o.chart != "" {
		if err := os.WriteFile(o.chart, chart(table), 0o644); err != nil {
			return err
		}
	}
	for _, p := range f.posterns {
		err = errors.Join(err, p.audit(ctx))
	}
	return err
}
