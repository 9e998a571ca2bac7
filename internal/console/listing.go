package console

import (
	"slices"
	"strings"
)

const maxRows = 200

// A listing is the first rows of a longer list. It says how many it leaves out.
type listing[T any] struct {
	Rows []T
	More int
}

func firstRows[T any](rows []T, keep func(T) bool) listing[T] {
	rows = slices.DeleteFunc(rows, func(row T) bool { return !keep(row) })
	return listing[T]{rows[:min(len(rows), maxRows)], max(0, len(rows)-maxRows)}
}

func mentions(query string, names ...string) bool {
	return strings.Contains(strings.ToLower(strings.Join(names, " ")), strings.ToLower(query))
}
