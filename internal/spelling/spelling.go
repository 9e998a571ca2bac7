// Package spelling words the remedy for a name that is not known.
package spelling

import (
	"fmt"
	"strings"
)

// Suggest asks whether the nearest known name was meant, or else gives the other remedy.
func Suggest(word string, known []string, otherwise string) string {
	best, least := "", min(len(word)/3, 3)+1
	if len(word) < 3 {
		least = 1
	}
	for _, name := range known {
		if abs(len(name)-len(word)) < least {
			if d := distance(strings.ToLower(word), strings.ToLower(name)); d < least {
				best, least = name, d
			}
		}
	}
	if best == "" {
		return otherwise
	}
	return fmt.Sprintf("Did you mean %q?", best)
}

// Choose is Suggest for a set short enough to spell out.
func Choose(word string, known []string) string {
	return Suggest(word, known, "Use "+Or(known)+".")
}

// Or joins words as "a, b or c".
func Or(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// distance counts the insertions, deletions, replacements and swaps of neighbours between a and b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

func abs(n int) int { return max(n, -n) }
