package disclosure

import (
	"maps"
	"slices"
	"strings"
)

// Tightening is the compiled `output` of a policy rule. It leaves alone what it
// does not name. Like every restriction it matches broadly: at any depth, and
// regardless of case.
type Tightening struct {
	channels
	fields map[string][]tightened // by name in lower case
}

type tightened struct {
	parents []string // the names directly above it
	mode    mode
}

// CompileTightening checks a rule's `output`.
func CompileTightening(fields Fields) (*Tightening, error) {
	t := new(Tightening)
	fields, err := t.take(fields)
	if err != nil {
		return nil, err
	}
	return t, t.object(fields, nil, nil)
}

func (t *Tightening) object(fields Fields, path, names []string) error {
	if len(fields) == 0 {
		return mistake(path, "it names no field; write it as {email: mask}")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := append(slices.Clip(path), key)
		name, m, below, err := entry(fields, at)
		switch {
		case err != nil:
			return err
		case key == "*":
			return mistake(at, "a rule names each field that it tightens")
		case m == nested:
			if err := t.object(below, at, append(slices.Clip(names), name)); err != nil {
				return err
			}
		case m >= show:
			return mistake(at, "a rule can only tighten; write mask, alias, approver or omit")
		default:
			t.add(append(slices.Clip(names), name), m)
		}
	}
	return nil
}

func (t *Tightening) add(path []string, m mode) {
	if t.fields == nil {
		t.fields = map[string][]tightened{}
	}
	name := strings.ToLower(path[len(path)-1])
	t.fields[name] = append(t.fields[name], tightened{path[:len(path)-1], m})
}

// Names returns the names of the fields it tightens, in lower case.
func (t *Tightening) Names() []string { return slices.Sorted(maps.Keys(t.fields)) }

// apply returns m, made as strict as the tightening asks for the field at path.
func (t *Tightening) apply(m mode, path [][]byte) mode {
	above := path[:len(path)-1]
	for _, f := range t.fields[strings.ToLower(string(path[len(path)-1]))] {
		if from := len(above) - len(f.parents); from >= 0 &&
			slices.EqualFunc(above[from:], f.parents, func(a []byte, b string) bool { return strings.EqualFold(string(a), b) }) {
			m = stricter(m, f.mode)
		}
	}
	return m
}
