package main

import (
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// row is one contender's turns in one case.
type row struct {
	benchCase, contender string
	turns                []turn
}

func (r row) median(of func(turn) float64) float64 {
	values := make([]float64, len(r.turns))
	for i, t := range r.turns {
		values[i] = of(t)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func (r row) rate() float64 {
	return r.median(func(t turn) float64 { return float64(t.calls) / t.elapsed.Seconds() })
}

// share is the row's rate as a percentage of the reverse proxy's in the same case.
func (r row) share(among []row) float64 {
	for _, other := range among {
		if other.benchCase == r.benchCase && other.contender == yardstick {
			return 100 * r.rate() / other.rate()
		}
	}
	return 0
}

func printRows(rows []row) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	for i, r := range rows {
		if i == 0 {
			_, _ = fmt.Fprintf(table, "%s\tcalls/s\tof proxy\tp50 ms\tp99 ms\tCPU µs/call\tMB, first turn\tlast\tpeak so far\t\n", r.benchCase)
		}
		last := r.turns[len(r.turns)-1]
		_, _ = fmt.Fprintf(table, "%s\t%.0f\t%.0f%%\t%.2f\t%.2f\t%.0f\t%d\t%d\t%d\t\n", r.contender, r.rate(), r.share(rows),
			r.median(func(t turn) float64 { return t.p50.Seconds() * 1e3 }),
			r.median(func(t turn) float64 { return t.p99.Seconds() * 1e3 }),
			r.median(func(t turn) float64 { return float64(t.cpu/time.Microsecond) / float64(t.calls) }),
			r.turns[0].memory/1e6, last.memory/1e6, last.peak/1e6)
	}
	_, _ = fmt.Fprintln(table)
	_ = table.Flush()
}

// chart draws each gateway's share of the reverse proxy's rate, for the cases
// that measure throughput.
func chart(rows []row) []byte {
	var body []byte
	y, heading := 20, ""
	for _, r := range rows {
		c := cases[slices.IndexFunc(cases, func(c benchCase) bool { return c.name == r.benchCase })]
		if r.contender == "direct" || c.connections == 1 || c.rate > 0 {
			continue
		}
		if r.benchCase != heading {
			heading, y = r.benchCase, y+30
			body = fmt.Appendf(body, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(heading))
		}
		colour, share := "#9aa3ad", r.share(rows)
		if strings.HasPrefix(r.contender, "Postern") {
			colour = "#2f6fde"
		}
		y += 20
		body = fmt.Appendf(body, `<text x="160" y="%d" text-anchor="end">%s</text><rect x="170" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%[1]d">%.0[7]f%%</text>`+"\n",
			y, html.EscapeString(r.contender), y-12, share*4, colour, 176+share*4, share)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/><text x="10" y="22">Calls a second, as a share of a bare reverse proxy's in the same run</text>
%s</svg>
`, y+16, body)
}
