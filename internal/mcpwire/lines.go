package mcpwire

import (
	"bytes"
	"fmt"
	"io"
)

// edge is how much of each end of an oversized message is kept. A message's id is at one end or the other.
const edge = 256

// readSize bounds one read, and so the work of searching for a line's end.
const readSize = 128 << 10

// BOM is the byte-order mark that some programs write before UTF-8 text.
const BOM = "\xef\xbb\xbf"

// TooLargeError reports a line or event over the limit. It was skipped whole, and reading can go on.
type TooLargeError struct {
	Limit      int
	Head, Tail []byte
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a message is larger than the limit of %d bytes", e.Limit)
}

// add notes the next piece of the skipped message.
func (e *TooLargeError) add(piece []byte) {
	e.Head = append(e.Head, piece[:min(len(piece), edge-len(e.Head))]...)
	e.Tail = append(e.Tail, piece[max(0, len(piece)-edge):]...)
	e.Tail = e.Tail[max(0, len(e.Tail)-edge):]
}

// LineReader reads the lines of the stdio transport. Unlike bufio.Scanner it outlives a line that is too long.
type LineReader struct {
	source     io.Reader
	limit      int
	buf        []byte
	start, end int
	err        error
	begun      bool
	loneCR     bool // a carriage return ends a line by itself, as in an event stream
	afterCR    bool
}

// NewLineReader reads lines of at most limit bytes.
func NewLineReader(source io.Reader, limit int) *LineReader {
	return &LineReader{source: source, limit: limit}
}

// Next returns a line without its ending, valid until the next call. A last line needs no ending.
// After a *TooLargeError it can be called again.
func (l *LineReader) Next() ([]byte, error) {
	var skipped *TooLargeError
	for searched := 0; ; l.fill() {
		if l.afterCR && l.start < l.end {
			if l.afterCR = false; l.buf[l.start] == '\n' {
				l.start++
			}
		}
		held := l.buf[l.start:l.end]
		line, found := held, false
		if i := l.lineEnd(held[searched:]); i >= 0 {
			line, found = held[:searched+i], true
			l.afterCR = held[len(line)] == '\r'
			l.start += len(line) + 1
		} else if l.err == io.EOF && (len(held) > 0 || skipped != nil) {
			l.start, found = l.end, true
		} else if l.err != nil {
			return nil, l.err
		}
		searched = len(held)
		if skipped == nil && len(line) > l.limit {
			skipped = &TooLargeError{Limit: l.limit}
		}
		switch {
		case skipped != nil && found:
			skipped.add(line)
			l.begun = true
			return nil, skipped
		case skipped != nil:
			skipped.add(line)
			l.start, searched = l.end, 0
		case found:
			if !l.begun {
				line, l.begun = bytes.TrimPrefix(line, []byte(BOM)), true
			}
			return bytes.TrimSuffix(line, []byte("\r")), nil
		}
	}
}

func (l *LineReader) lineEnd(b []byte) int {
	lf := bytes.IndexByte(b, '\n')
	if !l.loneCR {
		return lf
	}
	if lf >= 0 {
		b = b[:lf]
	}
	if cr := bytes.IndexByte(b, '\r'); cr >= 0 {
		return cr
	}
	return lf
}

func (l *LineReader) fill() {
	held := l.buf[l.start:l.end]
	switch {
	case len(held) == len(l.buf):
		l.buf = make([]byte, max(4<<10, 2*len(held)))
		copy(l.buf, held)
	case len(held) == 0 && len(l.buf) > 2*readSize:
		l.buf = make([]byte, 2*readSize) // one long line must not hold its memory for good
	case l.start > 0:
		copy(l.buf, held)
	}
	l.start, l.end = 0, len(held)
	n, err := l.source.Read(l.buf[l.end:min(len(l.buf), l.end+readSize)])
	l.end, l.err = l.end+n, err
}

// Flatten puts valid JSON on one line, in place. A line break in JSON can only be white space.
func Flatten(message []byte) []byte {
	for _, c := range [...]byte{'\n', '\r'} {
		for rest := message; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return message
}
