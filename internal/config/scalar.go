package config

import (
	"errors"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// decodeScalar reads text as it was typed, so 007 and 1.10 stay what they are.
func (c *checker) decodeScalar(n *yaml.Node, v reflect.Value, at Key, tag reflect.StructTag) {
	wrong := func(want, remedy string) { c.reject(n, at, dotted(at)+" must be "+want, remedy) }
	if n.Kind != yaml.ScalarNode {
		wrong("a single value", `Put text in quotes if it starts with { or [, or has ": " in it.`)
		return
	}
	mayBeEmpty := tag.Get("empty") == "ok"
	var number int64
	var err error
	switch {
	case v.Kind() == reflect.String:
		if strings.TrimSpace(n.Value) == "" && !mayBeEmpty {
			c.rejectEmpty(n, at)
			return
		}
		v.SetString(n.Value)
		return
	case v.Kind() == reflect.Bool:
		if n.Load(v.Addr().Interface()) != nil {
			wrong("true or false", "Write one of them, without quotes.")
		}
		return
	case v.Type() == reflect.TypeFor[time.Duration]():
		var d time.Duration
		if d, err = ParseDuration(n.Value); err != nil {
			wrong("a length of time", "Give it a unit, as in 30s, 5m, 12h or 7d.")
		}
		number = int64(d)
	case tag.Get("unit") == "bytes":
		if number, err = parseSize(n.Value); err != nil {
			wrong("a size", "Write it as 65536, 512KiB or 4MiB.")
		}
	case v.CanInt():
		if number, err = strconv.ParseInt(n.Value, 10, v.Type().Bits()); err != nil {
			wrong("a whole number", "Write digits only.")
		}
	default:
		c.decodeForeign(n, v.Addr().Interface(), at)
		return
	}
	switch {
	case err != nil:
	case number < 0 || number == 0 && !mayBeEmpty:
		wrong("more than zero", "Raise it, or remove the key.")
	default:
		v.SetInt(number)
	}
}

var inDays = regexp.MustCompile(`^(\d{1,5})d((?:\d.*)?)$`)

// ParseDuration reads a Go duration, which may begin with whole days as in "7d" or "1d12h".
func ParseDuration(text string) (time.Duration, error) {
	if m := inDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1]) // five digits at most
		text = strconv.Itoa(days*24) + "h" + m[2]
	}
	return time.ParseDuration(text)
}

var (
	inBytes = regexp.MustCompile(`^(\d{1,10}) ?([a-z]*)$`)
	units   = map[string]int64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "kib": 1 << 10, "mib": 1 << 20}
)

func parseSize(text string) (int64, error) {
	if m := inBytes.FindStringSubmatch(strings.ToLower(text)); m != nil && units[m[2]] > 0 {
		n, _ := strconv.ParseInt(m[1], 10, 64) // ten digits at most
		if n *= units[m[2]]; n <= math.MaxInt32 {
			return n, nil
		}
	}
	return 0, errors.New("not a size")
}
