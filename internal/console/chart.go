package console

import (
	"time"

	"github.com/postern/postern/internal/audit"
)

// The chart's own units. The page stretches it.
const (
	chartHeight = 100.0
	barStep     = 10
	leastHeight = 2.0 // so that one denial shows beside a million calls
)

// chart is stacked bars of decisions over time.
type chart struct {
	Length      time.Duration
	Width, Peak int
	Series      []series
	Bars        []bar
}

type series struct {
	Outcome string
	Total   int
}

type bar struct {
	series
	Start     time.Time
	X         int
	Y, Height float64
}

func newChart(buckets []audit.Bucket, length time.Duration) chart {
	c := chart{Length: length, Width: len(buckets) * barStep, Series: []series{{Outcome: "allowed"}, {Outcome: "pending"}, {Outcome: "denied"}}}
	for _, b := range buckets {
		sum := 0
		for i, s := range c.Series {
			c.Series[i].Total += b.Outcomes[s.Outcome]
			sum += b.Outcomes[s.Outcome]
		}
		c.Peak = max(c.Peak, sum)
	}
	room := chartHeight - leastHeight*float64(len(c.Series))
	for i, b := range buckets {
		top := chartHeight
		for _, s := range c.Series {
			if n := b.Outcomes[s.Outcome]; n > 0 {
				height := max(leastHeight, room*float64(n)/float64(c.Peak))
				top -= height
				c.Bars = append(c.Bars, bar{series{s.Outcome, n}, b.Start, i*barStep + 1, top, height})
			}
		}
	}
	return c
}
