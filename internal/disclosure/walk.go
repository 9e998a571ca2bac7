package disclosure

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// MaxHeld is how many aliased and approver-only values one result may have.
const MaxHeld = 100_000

// Held is a value that the agent is not given and Postern keeps.
type Held struct {
	Alias  string // empty if the value is for the approver alone
	Record string // a resource
	Field  string // the names from the record down to the value, joined by dots
	Value  []byte // JSON
}

// filter is the work on one result. It sees every copy of the data before any
// is given out, since each may repeat what another withholds.
type filter struct {
	*View
	channels
	root      *node
	tighter   []*Tightening
	path      [][]byte
	listed    []string // path as the exposure spells it, which is safe to quote
	nesting   int      // of JSON in strings
	tightened int      // how many fields the tightenings have changed
	secrets   secrets
	shown     [][]byte // each filtered copy of the data
	held      []Held
}

// place is where in a result a value stands.
type place struct {
	record func() string // its record, or "" if that is not known
	depth  int           // how much of the path lies above that record
}

// data filters one copy of the data.
func (f *filter) data(raw []byte) ([]byte, error) {
	f.path, f.listed, f.nesting = f.path[:0], f.listed[:0], 0
	return f.value(make([]byte, 0, len(raw)/2), bytes.TrimSpace(raw), f.root, f.root.mode, place{record: func() string { return f.Record }}, false)
}

func (f *filter) problem(what string) error {
	if len(f.listed) == 0 {
		return errors.New("it " + what)
	}
	return fmt.Errorf("its field %s %s", strings.Join(f.listed, "."), what)
}

// value appends what may be seen of raw. Its mode is the node's own, or stricter.
func (f *filter) value(dst, raw []byte, n *node, m mode, at place, inList bool) (_ []byte, err error) {
	switch {
	case raw[0] == 'n', m == all && len(f.tighter) == 0:
		return append(dst, raw...), nil
	case raw[0] == '[':
		dst = append(dst, '[')
		for element := range payload.Elements(raw) {
			if dst, err = f.value(separate(dst), element, n, m, at, true); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case m < show:
		return f.standIn(dst, raw, n, m, at, inList)
	case raw[0] == '{' && m == show:
		return nil, f.problem("holds an object, where a single value is expected")
	case raw[0] == '{':
		return f.object(dst, raw, n, f.enter(raw, n, at, inList))
	case m == nested && !f.standsIn(raw):
		return nil, f.problem("holds a single value, where an object is expected")
	case raw[0] == '"' && len(f.tighter) > 0 && structured(unquote(raw)):
		return f.quotedData(dst, raw, at)
	}
	return append(dst, raw...), nil
}

// quotedData tightens JSON that a shown string holds, such as the text of a file.
func (f *filter) quotedData(dst, quoted []byte, at place) ([]byte, error) {
	if f.nesting++; f.nesting > maxNesting {
		return nil, f.problem("holds JSON inside JSON too many times over")
	}
	before := f.tightened
	out, err := f.value(nil, bytes.TrimSpace(unquote(quoted)), everything, all, at, false)
	if f.nesting--; f.tightened == before {
		return append(dst, quoted...), err
	}
	return payload.AppendString(dst, string(out)), err
}

func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last != '[' && last != '{' {
		return append(dst, ',')
	}
	return dst
}

// enter returns the place inside an object. An element of a list never falls to
// the record of the whole list: its aliases would then work on its neighbours.
func (f *filter) enter(object []byte, n *node, outer place, inList bool) place {
	switch {
	case n.record == nil && inList:
		return place{record: func() string { return "" }}
	case n.record == nil, n.record.same():
		return outer
	}
	var id string
	return place{depth: len(f.path), record: func() string {
		if id == "" {
			id = n.record.of(object, outer.record)
		}
		return id
	}}
}

func (f *filter) object(dst, raw []byte, n *node, at place) (_ []byte, err error) {
	dst = append(dst, '{')
	for name, value := range payload.Members(raw) {
		child := n.child(name)
		if child.mode == unlisted {
			f.secrets.learn(value, incidental, withheld)
			continue
		}
		f.path, f.listed = append(f.path, name), append(f.listed, child.name)
		m := child.mode
		for _, t := range f.tighter {
			m = t.apply(m, f.path)
		}
		if m != child.mode {
			f.tightened++
		}
		if m <= approver {
			err = f.keep(value, m, at)
		} else {
			dst = append(payload.AppendString(separate(dst), string(name)), ':')
			dst, err = f.value(dst, value, child, m, at, false)
		}
		if err != nil {
			return nil, err
		}
		f.path, f.listed = f.path[:len(f.path)-1], f.listed[:len(f.listed)-1]
	}
	return append(dst, '}'), nil
}

// keep takes note of a value that is left out.
func (f *filter) keep(raw []byte, m mode, at place) error {
	if f.standsIn(raw) {
		return nil
	}
	f.secrets.learn(raw, named, withheld)
	if m == approver && at.record() != "" {
		return f.hold(f.binding(raw, at))
	}
	return nil
}

// standsIn reports whether raw is a mask or alias from an earlier filtering.
func (f *filter) standsIn(raw []byte) bool {
	return f.Refiltered && raw[0] == '"' && (IsAlias(unquote(raw)) || isMask(unquote(raw)))
}

// standIn appends a mask or an alias.
func (f *filter) standIn(dst, raw []byte, n *node, m mode, at place, inList bool) ([]byte, error) {
	text := stars
	switch object := raw[0] == '{'; {
	case f.standsIn(raw):
		if was := unquote(raw); m == alias || m == mask && isMask(was) {
			text = string(was)
		}
		return payload.AppendString(dst, text), nil
	case m == blank, n.mode == nested, object && (m == mask || inList || n.mode == show):
	case m == mask:
		text = masked(scalar(raw))
	case f.echoed(raw) != "":
		text = f.echoed(raw)
	case at.record() != "" && f.Mint != nil:
		held := f.binding(raw, at)
		held.Alias = f.Mint(held)
		if text = held.Alias; f.hold(held) != nil {
			return nil, errTooMany
		}
	case n.mode == alias:
		return nil, f.problem("is to be aliased, but it is not known which record it belongs to ($record)")
	}
	if raw[0] == '{' {
		f.secrets.learn(raw, named, withheld)
	} else {
		f.secrets.learn(raw, named, text)
	}
	return payload.AppendString(dst, text), nil
}

func (f *filter) echoed(raw []byte) string {
	for _, echo := range f.Echoes {
		if bytes.Equal(scalar(echo.Value), scalar(raw)) {
			return echo.Alias
		}
	}
	return ""
}

func (f *filter) binding(raw []byte, at place) Held {
	return Held{Record: at.record(), Field: string(bytes.Join(f.path[at.depth:], []byte("."))), Value: raw}
}

var errTooMany = fmt.Errorf("it has more than %d values to alias; ask for less", MaxHeld)

func (f *filter) hold(held Held) error {
	if f.held = append(f.held, held); len(f.held) > MaxHeld {
		return errTooMany
	}
	return nil
}
