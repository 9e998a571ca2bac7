package document

import (
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// A value is JSON in one of a document's files. Asking an absent value for its parts gives absent values.
type value struct {
	raw  []byte
	file *file
}

type file struct {
	url     *url.URL
	root    []byte
	err     error
	indexes map[*byte]map[string][]byte // the members of each value that a reference has passed through
}

func (v value) get(path ...string) value { return value{payload.Get(v.raw, path...), v.file} }
func (v value) exists() bool             { return v.raw != nil && string(v.raw) != "null" }
func (v value) is(name string) bool      { return strings.EqualFold(v.get(name).text(), "true") }
func (v value) isObject() bool           { return len(v.raw) > 0 && v.raw[0] == '{' }
func (v value) isArray() bool            { return len(v.raw) > 0 && v.raw[0] == '[' }

// text also gives a number or boolean as written, since YAML makes those of names and versions left unquoted.
func (v value) text() string {
	if text, ok := payload.String(v.raw); ok || !v.exists() || v.isObject() || v.isArray() {
		return text
	}
	return string(v.raw)
}

// or gives v if it is there, and else other.
func (v value) or(other value) value {
	if v.exists() {
		return v
	}
	return other
}

func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for name, raw := range payload.Members(v.raw) {
			if !yield(string(name), value{raw, v.file}) {
				return
			}
		}
	}
}

func (v value) elements() (all []value) {
	for raw := range payload.Elements(v.raw) {
		all = append(all, value{raw, v.file})
	}
	return all
}

// texts gives the elements of a list, or one text that stands alone.
func (v value) texts() (all []string) {
	for _, element := range append(v.elements(), v) {
		if text := element.text(); text != "" && !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

// resolve follows $ref until it reaches something else.
func (r *reader) resolve(v value) value {
	for range 100 {
		if v.get("$ref").text() == "" {
			return v
		}
		v = r.follow(v)
	}
	r.fail("its references go round in a circle")
	return value{}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// follow takes one step, to what the $ref of v names.
func (r *reader) follow(v value) value {
	reference := v.get("$ref").text()
	place, pointer, _ := strings.Cut(reference, "#")
	f := v.file
	if place != "" {
		u, err := f.url.Parse(place)
		if err != nil {
			r.fail("the reference %q is not a URL", reference)
			return value{}
		}
		f = r.open(u)
	}
	if f.err != nil {
		r.fail("the reference %q cannot be read: %v", reference, f.err)
		return value{}
	}
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	steps, raw := strings.Split(pointer, "/"), f.root
	for _, step := range steps[1:] {
		if raw != nil {
			raw = f.index(raw)[pointerEscapes.Replace(step)]
		}
	}
	if steps[0] != "" || len(raw) == 0 || !strings.Contains("{tf", string(raw[0])) {
		r.fail("the reference %q leads to no object", reference)
		return value{}
	}
	return value{raw, f}
}

func (f *file) index(raw []byte) map[string][]byte {
	index := f.indexes[&raw[0]]
	if index == nil {
		index = map[string][]byte{}
		for name, member := range payload.Members(raw) {
			index[string(name)] = member
		}
		for element := range payload.Elements(raw) {
			index[strconv.Itoa(len(index))] = element
		}
		f.indexes[&raw[0]] = index
	}
	return index
}

const maxFiles = 20_000

func (r *reader) open(u *url.URL) *file {
	f := r.files[u.String()]
	if f != nil {
		return f
	}
	f = &file{url: u, indexes: map[*byte]map[string][]byte{}}
	r.files[u.String()] = f
	switch {
	case r.size > MaxSize:
		f.err = ErrTooLarge
	case len(r.files) > maxFiles:
		f.err = fmt.Errorf("the document has more than %d files", maxFiles)
	default:
		if f.root, f.err = r.Load(u); f.err == nil {
			f.root, f.err = ToJSON(f.root)
			r.size += len(f.root)
		}
	}
	return f
}

// fail notes why the operation at hand cannot be imported. Reading goes on with absent values.
func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = errors.New(payload.Visible(fmt.Sprintf(format, args...)))
	}
}

func (v value) names() (all []string) {
	for name := range v.members() {
		all = append(all, name)
	}
	return all
}
