package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// duration is a flag's length of time, which may be given in days.
type duration time.Duration

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		value = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || value <= 0 {
		return errors.New("give a length of time such as 90m, 12h or 30d")
	}
	*d = duration(value)
	return nil
}

func (d *duration) String() string {
	if day := duration(24 * time.Hour); *d%day == 0 {
		return fmt.Sprintf("%dd", *d/day)
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

// moment is a flag's point in time: a date or time, local unless it names a zone, or a length of time ago.
type moment time.Time

func (m *moment) Set(text string) error {
	var ago duration
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1)), time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	return errors.New("give a time such as 2026-03-01, 2026-03-01T09:30:00Z, or 2h or 30d for that long ago")
}

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return localTime(time.Time(*m))
}

func (*moment) Type() string { return "time" }

// sinceFlag says how far back a command reads recorded calls.
func sinceFlag(cmd *cobra.Command) *time.Time {
	since := time.Now().AddDate(0, 0, -30)
	cmd.Flags().Var((*moment)(&since), "since", "use the calls from this time on: 2026-03-01, or 7d for a week ago")
	cmd.Flags().Lookup("since").DefValue = "30d"
	return &since
}
