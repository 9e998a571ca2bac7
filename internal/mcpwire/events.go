package mcpwire

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// Event is one server-sent event. Data belongs to the caller.
type Event struct {
	Name string // "message" unless the server said otherwise
	Data []byte
}

// EventReader reads a text/event-stream.
type EventReader struct {
	LastID string        // of the last whole event, for resuming
	Retry  time.Duration // how long the server asked a client to wait before it reconnects

	lines LineReader
}

// NewEventReader reads events whose data is at most limit bytes.
func NewEventReader(source io.Reader, limit int) *EventReader {
	r := new(EventReader)
	r.Reset(source, limit)
	return r
}

// Reset starts on another stream and keeps the buffer.
func (r *EventReader) Reset(source io.Reader, limit int) {
	*r = EventReader{lines: LineReader{source: source, limit: limit + len(BOM+"data: "), loneCR: true, buf: r.lines.buf}}
}

// Next returns the next event that has data, as soon as it is whole. After a *TooLargeError it can be called again.
func (r *EventReader) Next() (Event, error) {
	limit := r.lines.limit - len(BOM+"data: ")
	event, id := Event{Name: "message"}, r.LastID
	var skipped *TooLargeError
	for {
		line, err := r.lines.Next()
		if long, ok := errors.AsType[*TooLargeError](err); ok {
			if skipped == nil {
				skipped = &TooLargeError{Limit: limit}
				skipped.add(event.Data)
			}
			skipped.add(bytes.TrimPrefix(long.Head, []byte("data:")))
			skipped.add(long.Tail)
			continue
		}
		// Some servers close the stream without the last blank line. A message cut short fails to parse.
		if err != nil && (err != io.EOF || len(event.Data) == 0 && skipped == nil) {
			return Event{}, err
		}
		if len(line) == 0 {
			r.LastID = id
			if skipped != nil {
				return Event{}, skipped
			}
			if len(event.Data) > 0 {
				return event, nil
			}
			event = Event{Name: "message"}
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if skipped == nil && len(event.Data)+len(value) > limit {
				skipped = &TooLargeError{Limit: limit}
				skipped.add(event.Data)
			}
			switch {
			case skipped != nil:
				skipped.add(value)
			case event.Data == nil:
				event.Data = bytes.Clone(value)
			default:
				event.Data = append(append(event.Data, '\n'), value...)
			}
		case "event":
			if event.Name = "message"; len(value) > 0 && string(value) != "message" {
				event.Name = string(value)
			}
		case "id":
			if bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			}
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				r.Retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// AppendEvent appends a JSON message as one event.
func AppendEvent(dst, message []byte) []byte {
	dst = append(append(dst, "event: message\ndata: "...), message...)
	Flatten(dst[len(dst)-len(message):])
	return append(dst, "\n\n"...)
}
