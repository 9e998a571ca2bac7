package task

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/payload"
)

const (
	maxTerms = 32 // of a query; the rest is ignored
	// A word of a tool's name or title counts as this many of its description.
	nameWeight = 4
	// BM25's usual constants: how soon repeats stop counting, and how much length does.
	saturation, lengthEffect = 1.2, 0.75
)

// index is a tool's words, sorted, with repeats.
type index struct{ name, all []string }

func (b *Binding) indexed() *index {
	b.indexOnce.Do(func() {
		tool := b.Reword(b.Checkpoint.Listing())
		title, _ := payload.String(payload.Get(tool, "title"))
		description, _ := payload.String(payload.Get(tool, "description"))
		name, all := terms(b.Name), terms(description)
		for argument := range payload.Members(payload.Get(tool, "inputSchema", "properties")) {
			all = append(all, terms(string(argument))...)
		}
		all = append(all, slices.Repeat(append(terms(title), name...), nameWeight)...)
		slices.Sort(all)
		b.index = index{name, all}
	})
	return &b.index
}

// count gives how often a term occurs. A longer word that starts with it counts for less.
func (x *index) count(term string) (n float64) {
	i, _ := slices.BinarySearch(x.all, term)
	for ; i < len(x.all) && strings.HasPrefix(x.all[i], term); i++ {
		if x.all[i] == term {
			n++
		} else if len(term) >= 3 {
			n += 0.2
		}
	}
	return n
}

// Rank returns the bindings that match a query, best first, or all of them if it
// is empty. Only those given are looked at, so the order tells nothing of others.
func Rank(bindings []*Binding, query string) []*Binding {
	asked := terms(query)
	if asked = asked[:min(len(asked), maxTerms)]; strings.Trim(query, " *") == "" {
		return bindings
	}
	total, length := float64(len(bindings)), 0.0
	for _, b := range bindings {
		length += float64(len(b.indexed().all)) / total
	}
	scores := map[*Binding]float64{}
	counts := make([]float64, len(bindings))
	for _, term := range slices.Compact(slices.Sorted(slices.Values(asked))) {
		holders := 0.0
		for i, b := range bindings {
			if counts[i] = b.index.count(term); counts[i] > 0 {
				holders++
			}
		}
		rarity := math.Log(1 + (total-holders+0.5)/(holders+0.5))
		for i, b := range bindings {
			if n := counts[i]; n > 0 {
				scores[b] += rarity * n / (n + saturation*(1-lengthEffect+lengthEffect*float64(len(b.index.all))/length))
				if slices.Contains(b.index.name, term) { // a name that says little else is the closer fit
					scores[b] += rarity / float64(len(b.index.name))
				}
			}
		}
	}
	for _, b := range bindings {
		if b.Name == query {
			scores[b] = math.Inf(1)
		}
	}
	found := slices.DeleteFunc(slices.Clone(bindings), func(b *Binding) bool { return scores[b] == 0 })
	slices.SortStableFunc(found, func(a, b *Binding) int { return cmp.Compare(scores[b], scores[a]) })
	return found
}

// terms cuts text into stems, also inside snake_case and camelCase. In scripts
// that put no space between words, each character is one.
func terms(text string) (found []string) {
	var spaced strings.Builder
	last := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) || isUnspaced(r) || isUnspaced(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	for word := range strings.FieldsFuncSeq(spaced.String(), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }) {
		if !slices.Contains(fillers, word) {
			found = append(found, stem(word))
		}
	}
	return found
}

var fillers = strings.Fields("a an and by for from i in is it my of on or that the this to with")

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stem drops the commonest English endings, so that "creating", "created" and "creates" meet.
func stem(word string) string {
	for _, ending := range []string{"ing", "ies", "ed", "es", "s", "e", "y"} {
		if rest, ok := strings.CutSuffix(word, ending); ok && len(rest) >= 3 && !strings.HasSuffix(word, "ss") {
			return rest
		}
	}
	return word
}
