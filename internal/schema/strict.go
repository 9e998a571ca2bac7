package schema

import (
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/payload"
)

// The library computes with exact fractions, so 1e999999999 would take gigabytes.
// The limit is well beyond any float64.
const (
	maxDigits  = 1000
	hugeNumber = "holds a number with more than 1000 digits, or an exponent beyond ±1000"
)

// appendFolded gives names one spelling if Go's encoding/json takes them for the
// same. That includes "K" (the Kelvin sign) for "k", and "ſ" for "s". .NET and Java
// also take the Turkish "ı" and "İ" for "i".
func appendFolded(dst []byte, name string) []byte {
	for _, r := range name {
		if r >= utf8.RuneSelf {
			if r == 'ı' || r == 'İ' {
				r = 'I'
			}
			for first, next := r, unicode.SimpleFold(r); next != first; next = unicode.SimpleFold(next) {
				r = min(r, next)
			}
		} else if 'a' <= r && r <= 'z' {
			r -= 'a' - 'A'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

func exponentAt(n string) int {
	for i := range len(n) {
		if n[i] > '9' {
			return i
		}
	}
	return -1
}

func caseVariant(declared string) *problem {
	return &problem{text: fmt.Sprintf("has a member that differs from %q only by case", declared)}
}

// check refuses, at every depth, what a schema would allow but a service might
// read differently, or the library could not afford.
func (s Shape) check(value payload.Node) *problem {
	switch typeOf(value) {
	case integer, integer | fraction:
		number := value.Raw()
		if len(number) > maxDigits {
			return &problem{text: hugeNumber}
		}
		if i := exponentAt(number); i >= 0 {
			if exponent, err := strconv.Atoi(number[i+1:]); err != nil || exponent > maxDigits || exponent < -maxDigits {
				return &problem{text: hugeNumber}
			}
		}
	case array:
		elements := s.Element()
		for i, element := range value.Entries() {
			if p := elements.check(element); p != nil {
				return p.in(strconv.Itoa(i))
			}
		}
	case object:
		var seen map[string]bool // needed only if two declared names may differ by case
		if len(s) > 1 || len(s) == 1 && s[0].twins {
			seen = map[string]bool{}
		}
		for _, member := range value.Entries() {
			name := member.Name()
			shape, declared := s.lookUp(name)
			if !declared || seen != nil {
				if p := s.checkName(name, declared, seen); p != nil {
					return p
				}
			}
			if p := shape.check(member); p != nil {
				return p.in(name)
			}
		}
	}
	return nil
}

func (s Shape) checkName(name string, declared bool, seen map[string]bool) *problem {
	folded := appendFolded(make([]byte, 0, 64), name)
	if declared {
		if seen[string(folded)] {
			return caseVariant(name)
		}
		seen[string(folded)] = true
		return nil
	}
	for _, n := range s {
		if other, ok := n.folded[string(folded)]; ok {
			return caseVariant(other)
		}
	}
	return nil
}

// CheckCase refuses a member that differs only by case from a name along path,
// whatever the schema declares. An array on the way stands for its elements.
func CheckCase(value any, path []string) error {
	if len(path) == 0 {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if err := CheckCase(element, path); err != nil {
				return err
			}
		}
	case map[string]any:
		want, buffer := appendFolded(make([]byte, 0, 64), path[0]), make([]byte, 0, 64)
		for name := range value {
			if name != path[0] && string(appendFolded(buffer, name)) == string(want) {
				return fmt.Errorf("input %s", payload.Visible(caseVariant(path[0]).text))
			}
		}
		return CheckCase(value[path[0]], path[1:])
	}
	return nil
}
