package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/child"
)

const keptLines = 12

// stdio is the link to a child process.
type stdio struct {
	*inbox
	process *child.Process
	lines   chan line // unbuffered, so that a line that was not taken was provably not sent

	stderrMu sync.Mutex
	stderr   []string // the last lines, cleaned

	logged  *rate.Limiter // in bytes, so that a child cannot fill the disk that the audit log needs
	leftOut int           // lines since the last that was logged
}

type line struct {
	text    []byte
	written chan error
}

func startChild(options *Options) (*stdio, error) {
	s := &stdio{lines: make(chan line), logged: rate.NewLimiter(4<<10, 256<<10)}
	s.inbox = newInbox(options, s)
	spec := options.Child
	spec.Stderr = s.note
	var err error
	if s.process, err = child.Start(spec); err != nil {
		return nil, err
	}
	go s.read()
	go s.write()
	return s, nil
}

func (s *stdio) note(text string) {
	text = s.options.quote(text)
	if s.options.Discreet == nil || !s.options.Discreet() {
		s.log(text)
	}
	s.stderrMu.Lock()
	defer s.stderrMu.Unlock()
	s.stderr = append(s.stderr[max(0, len(s.stderr)-keptLines+1):], text)
}

func (s *stdio) log(text string) {
	const overhead = 100 // of a line of the log
	switch {
	case !s.logged.AllowN(time.Now(), overhead+len(text)):
		s.leftOut++
	case s.leftOut > 0:
		s.options.Log.Info("standard error", "text", text, "lines_left_out", s.leftOut)
		s.leftOut = 0
	default:
		s.options.Log.Info("standard error", "text", text)
	}
}

// lastWords helps an operator with a child that would not start. It is never put in the error of a call.
func (s *stdio) lastWords() string {
	s.stderrMu.Lock()
	defer s.stderrMu.Unlock()
	if len(s.stderr) == 0 {
		return ""
	}
	return "; it ran in " + s.options.Child.Dir + " and its standard error ended with:\n    " + strings.Join(s.stderr, "\n    ")
}

func (s *stdio) read() {
	for lines := mcpwire.NewLineReader(s.process.Stdout, s.options.messageLimit()); ; {
		text, err := lines.Next()
		if skipped, ok := errors.AsType[*mcpwire.TooLargeError](err); ok {
			s.oversized(skipped)
			continue
		} else if err != nil {
			s.lose(fmt.Errorf("the process ended (%s)", s.process.Stop()))
			return
		}
		s.receive(bytes.Clone(text), nil)
	}
}

// write finishes every line that it takes, whatever becomes of its caller: half a line would spoil the next.
func (s *stdio) write() {
	for {
		select {
		case l := <-s.lines:
			n, err := s.process.Stdin.Write(l.text)
			if err != nil {
				err = fmt.Errorf("the process ended (%s)", s.process.Stop())
				if n < len(l.text)-1 {
					l.written <- target.NotSent(staleError{err})
				} else {
					l.written <- err
				}
				s.lose(err)
				return
			}
			l.written <- nil
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *stdio) send(ctx context.Context, message []byte) error {
	if err := ctx.Err(); err != nil {
		return target.NotSent(err)
	} else if err := s.alive(); err != nil {
		return err
	}
	l := line{append(mcpwire.Flatten(message), '\n'), make(chan error, 1)}
	select {
	case s.lines <- l:
	case <-ctx.Done():
		return target.NotSent(ctx.Err())
	case <-s.ctx.Done():
		return s.alive()
	}
	select {
	case err := <-l.written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stdio) close() {
	s.end(errClosed)
	s.process.Stop()
}
