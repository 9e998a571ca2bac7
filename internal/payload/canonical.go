package payload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Canonical appends the one spelling of v, a tree from Parse: no white space,
// members sorted by their bytes, the fewest escapes, and equal numbers written
// alike without rounding. It panics on a type that Parse does not produce.
func Canonical(dst []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, v)
	case string:
		return AppendString(dst, v)
	case json.Number:
		return appendNumber(dst, v)
	case []any:
		dst = append(dst, '[')
		for i, element := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = Canonical(dst, element)
		}
		return append(dst, ']')
	case map[string]any:
		names := make([]string, 0, 16)
		for name := range v {
			names = append(names, name)
		}
		slices.Sort(names)
		dst = append(dst, '{')
		for i, name := range names {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = Canonical(append(AppendString(dst, name), ':'), v[name])
		}
		return append(dst, '}')
	}
	panic(fmt.Sprintf("payload.Canonical: %T is not part of a parsed tree", v))
}

// Decimal splits a number from Parse into digits × 10^exponent. The digits have
// no zero at either end, so zero has none.
func Decimal(n json.Number) (negative bool, digits string, exponent int64) {
	digits, negative = strings.CutPrefix(string(n), "-")
	if i := strings.IndexAny(digits, "eE"); i >= 0 {
		exponent, _ = strconv.ParseInt(digits[i+1:], 10, 64) // Parse bounds it
		digits = digits[:i]
	}
	if whole, fraction, ok := strings.Cut(digits, "."); ok {
		digits = whole + fraction
		exponent -= int64(len(fraction))
	}
	trimmed := strings.TrimRight(digits, "0")
	if trimmed == "" {
		return false, "", 0
	}
	return negative, strings.TrimLeft(trimmed, "0"), exponent + int64(len(digits)-len(trimmed))
}

// appendNumber writes out at most this many zeros, so that 1e999999999 stays short.
const zeros = "0000000000000000000000000000000000000000"

func appendNumber(dst []byte, n json.Number) []byte {
	if isShortest(n) {
		return append(dst, n...)
	}
	negative, digits, exponent := Decimal(n)
	if negative {
		dst = append(dst, '-')
	}
	switch point := int64(len(digits)) + exponent; {
	case digits == "":
		return append(dst, '0')
	case exponent > int64(len(zeros)) || point < -int64(len(zeros)):
		return strconv.AppendInt(append(append(dst, digits...), 'e'), exponent, 10)
	case exponent >= 0:
		return append(append(dst, digits...), zeros[:exponent]...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	}
}

// isShortest recognizes the usual numbers, which are canonical as they stand.
func isShortest(n json.Number) bool {
	fraction := false
	for i := range len(n) {
		if n[i]|0x20 == 'e' {
			return false
		}
		fraction = fraction || n[i] == '.'
	}
	return len(n) <= len(zeros) && n != "-0" && (!fraction || n[len(n)-1] != '0')
}

// A span is one member in a parser's canonical output, without its comma.
type span struct {
	name       string
	start, end int
}

// take consumes one byte of punctuation.
func (p *parser) take() {
	if p.outline {
		p.out = append(p.out, p.text[p.at])
	}
	p.at++
}

// writeString writes the string that was just read from start on. Most strings are
// canonical as they came, and need no second scan.
func (p *parser) writeString(start int) {
	if p.outline && p.respelt {
		p.out = AppendString(p.out, unquote(p.text[start:p.at]))
	} else if p.outline {
		p.out = append(p.out, p.text[start:p.at]...)
	}
}

// sortMembers reorders the object that was just written, using the room after it.
func (p *parser) sortMembers(members []span) {
	byName := func(a, b span) int {
		if a.name != "" && b.name != "" && a.name[0] != b.name[0] {
			return int(a.name[0]) - int(b.name[0])
		}
		return strings.Compare(a.name, b.name)
	}
	if slices.IsSortedFunc(members, byName) {
		return
	}
	start, end := members[0].start, len(p.out)
	slices.SortFunc(members, byName)
	for _, m := range members {
		p.out = append(append(p.out, p.out[m.start:m.end]...), ',')
	}
	copy(p.out[start:end-1], p.out[end:])
	p.out = p.out[:end]
}
