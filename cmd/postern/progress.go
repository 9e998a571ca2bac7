package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/postern/postern/internal/audit"
)

// working shows on a terminal that work goes on and, if it reads the log, how far it is.
// Nothing else may be printed until done is called.
func working(what string, log *audit.Log) (done func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	p := showProgress(os.Stderr, what)
	if log != nil {
		log.Progress = p.advance
	}
	return p.end
}

// progress is one line that is redrawn each second. Work that takes less shows nothing.
type progress struct {
	percent atomic.Int64
	ended   chan struct{}
	drawing sync.WaitGroup
}

func showProgress(out io.Writer, what string) *progress {
	p, began := &progress{ended: make(chan struct{})}, time.Now()
	p.drawing.Go(func() {
		width := 0
		for tick := time.Tick(time.Second); ; {
			select {
			case <-p.ended:
				if width > 0 {
					_, _ = io.WriteString(out, "\r"+strings.Repeat(" ", width)+"\r")
				}
				return
			case <-tick:
				line := fmt.Sprint(what, "... ", time.Since(began).Round(time.Second))
				if percent := p.percent.Load(); percent > 0 {
					line += fmt.Sprintf(", %d%%", percent)
				}
				width = max(width, len(line))
				_, _ = fmt.Fprintf(out, "\r%-*s", width, line)
			}
		}
	})
	return p
}

func (p *progress) advance(done, total int64) { p.percent.Store(min(100*done/max(total, 1), 100)) }

func (p *progress) end() {
	close(p.ended)
	p.drawing.Wait()
}
