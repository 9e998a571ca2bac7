package audit

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/store"
)

// Bounds on what one record keeps, since callers choose some of it. Longer text ends in an ellipsis.
const (
	maxText      = 512
	maxLongText  = 4096     // one resource, or one value of Detail
	maxItems     = 64       // of Path and of Detail
	maxResources = 64 << 10 // bytes of all resources together; the rest are counted
)

// Append adds a record to the log, in the same commit as the rest of the job.
//
// It is written as text: "public|personal", each part being fields separated by tabs, and a list's items
// each ending in a comma. Those characters are percent-escaped in values.
func Append(tx *store.Tx, r *Record) {
	when := r.Time
	if when.IsZero() {
		when = tx.Now()
	}
	tx.Journal = encode(tx.Journal, r, when.UnixMilli())
}

// Done appends the record of an administrative act that the job carries out.
func Done(tx *store.Tx, r *Record) {
	r.Kind, r.Outcome = Admin, "done"
	Append(tx, r)
}

func encode(b []byte, r *Record, when int64) []byte {
	b = append(strconv.AppendInt(b, when, 10), '\t')
	b = strconv.AppendInt(b, r.Revision, 10)
	for _, field := range r.public() {
		b = appendText(append(b, '\t'), *field, maxText)
	}
	b = append(bytes.TrimRight(b, "\t"), '|')

	for _, field := range r.personal() {
		b = append(appendText(b, *field, maxText), '\t')
	}
	start, omitted := len(b), 0
	for i, resource := range r.Resources {
		if len(b)-start > maxResources {
			omitted = len(r.Resources) - i
			break
		}
		b = append(appendText(b, resource, maxLongText), ',')
	}
	b = append(b, '\t')
	for _, hop := range r.Path[:min(len(r.Path), maxItems)] {
		b = append(appendText(b, hop, maxText), ',')
	}
	b = append(b, '\t')
	if len(r.Detail) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Detail))[:min(len(r.Detail), maxItems)] {
			b = append(appendText(b, name, maxText), ',')
			b = append(appendText(b, r.Detail[name], maxLongText), ',')
		}
	}
	if omitted > 0 {
		b = append(strconv.AppendInt(append(b, "resources_omitted,"...), int64(omitted), 10), ',')
	}
	return append(bytes.TrimRight(b, "\t"), '\n')
}

// special marks the bytes that keep text from being copied as it is.
var special = func() (table [256]uint8) {
	for c := range table {
		if c < ' ' || c >= 0x7f || strings.ContainsRune("%,|", rune(c)) {
			table[c] = 1
		}
	}
	return table
}()

func appendText(b []byte, s string, limit int) []byte {
	if len(s) > limit {
		s = s[:limit] + "…"
	}
	var found uint8
	for i := range len(s) {
		found |= special[s[i]]
	}
	if found == 0 {
		return append(b, s...)
	}
	const hex = "0123456789ABCDEF"
	for _, c := range []byte(strings.ToValidUTF8(s, "\ufffd")) {
		if c < utf8.RuneSelf && special[c] != 0 {
			b = append(b, '%', hex[c>>4], hex[c&15])
		} else {
			b = append(b, c)
		}
	}
	return b
}
