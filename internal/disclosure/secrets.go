package disclosure

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// origin says why a value is withheld, and so how readily other text is taken for a copy of it.
type origin uint8

const (
	incidental origin = iota // its field is not listed
	named                    // its field is masked, aliased or omitted by name
	echo                     // the call sent it in place of an alias
)

const (
	minNamed = 3 // shorter values stand in any text by chance
	minCopy  = 6 // a whole field equal to a shorter value may be so by chance
	minLoose = 8 // from here on, a match inside a word is no chance
)

type secret struct {
	with   string
	origin origin
}

// secrets are the values that one result withholds. They are looked for, regardless
// of ASCII case, in all that it shows: a note or an error may quote them.
type secrets struct {
	values  map[string]secret
	lengths map[uint64][]int // of the values with one beginning
	heads   *bitset
	ends    []uint64 // a bit for each value's beginning, end and length together
	short   bool     // some value is below minLoose
	work    int      // bytes that may still be compared, which keeps time linear
	folded  []byte
}

// learn adds every value in raw.
func (s *secrets) learn(raw []byte, from origin, with string) {
	switch raw[0] {
	case '{', '[':
		rewrite(raw, func(l leaf) ([]byte, bool) {
			if !l.isName {
				s.add(l.text, from, with)
			} else if bytes.IndexByte(l.text, '@') > 0 {
				s.add(l.text, incidental, with)
			}
			return nil, false
		})
	case 't', 'f', 'n':
	default:
		s.add(scalar(raw), from, with)
	}
}

func (s *secrets) add(text []byte, from origin, with string) {
	text = bytes.TrimSpace(text)
	if len(text) < minNamed || from == incidental && !distinctive(text) {
		return
	}
	if s.values == nil {
		s.values = map[string]secret{}
	}
	switch old, known := s.values[string(s.fold(text))]; {
	case known && (old.origin > from || old == secret{with, from}):
		return
	case known && old.origin == from && from != echo:
		with = withheld // two fields' stand-ins, of which neither may speak for the other
	}
	s.values[string(s.folded)] = secret{with, from}
}

// distinctive reports whether text that equals this value is surely a copy of it.
// A plain word is not, nor is a URL without a query, which begins other URLs.
func distinctive(text []byte) bool {
	if len(text) < minLoose {
		return false
	}
	if bytes.HasPrefix(text, []byte("https://")) || bytes.HasPrefix(text, []byte("http://")) {
		return bytes.ContainsAny(text, "?@")
	}
	return slices.ContainsFunc(text[1:], func(c byte) bool { return c-'a' >= 26 && c != '_' })
}

// folding drops ASCII case, and reads a plus sign as the space that it is in a query.
var folding = func() (table [256]byte) {
	for c := range table {
		if table[c] = byte(c); table[c]-'A' < 26 {
			table[c] |= 0x20
		}
	}
	table['+'] = ' '
	return table
}()

func (s *secrets) fold(text []byte) []byte {
	s.folded = append(s.folded[:0], text...)
	for i, c := range s.folded {
		s.folded[i] = folding[c]
	}
	return s.folded
}

// release forgets the unlisted values that a listed field of data shows whole.
func (s *secrets) release(data []byte) {
	if len(s.values) == 0 {
		return
	}
	rewrite(data, func(l leaf) ([]byte, bool) {
		if len(l.text) >= minLoose {
			if old, known := s.values[string(s.fold(l.text))]; known && old.origin == incidental {
				delete(s.values, string(s.folded))
			}
		}
		return nil, false
	})
}

func word(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }

// beginning is the index key of a value that starts text and is n bytes long.
func beginning(text []byte, n int) uint64 {
	if n < minLoose {
		return uint64(head(text))
	}
	return word(text)
}

// end returns the place in ends of a value that is minLoose bytes or longer.
func (s *secrets) end(value []byte) (index int, bit uint64) {
	h := ((word(value)+uint64(len(value)))*0x9e3779b97f4a7c15 ^ word(value[len(value)-8:])) * 0xff51afd7ed558ccd
	return int(h >> 32 % uint64(len(s.ends))), 1 << (h >> 26 % 64)
}

// index prepares the search of size bytes.
func (s *secrets) index(size int) {
	s.work = 1<<20 + 256*size
	s.lengths, s.heads, s.ends = map[uint64][]int{}, new(bitset), make([]uint64, len(s.values))
	for value := range s.values {
		s.folded = append(s.folded[:0], value...)
		key := beginning(s.folded, len(value))
		if lengths := s.lengths[key]; !slices.Contains(lengths, len(value)) {
			s.lengths[key] = append(lengths, len(value))
			s.heads.add(key)
		}
		if len(value) < minLoose {
			s.short = true
		} else {
			index, bit := s.end(s.folded)
			s.ends[index] |= bit
		}
	}
}

func (s *secrets) find(found []span, text []byte) []span {
	text = s.fold(text)
	for i := 0; i+minNamed <= len(text) && s.work > 0; i++ {
		if i+minLoose <= len(text) && s.heads.has(word(text[i:])) {
			found = s.at(found, text, i, word(text[i:]))
		}
		if s.short && (i == 0 || class[text[i-1]]&alnum == 0) && s.heads.has(uint64(head(text[i:]))) {
			found = s.at(found, text, i, uint64(head(text[i:])))
		}
	}
	return found
}

// at appends the values that start at text[i].
func (s *secrets) at(found []span, text []byte, i int, key uint64) []span {
	for _, n := range s.lengths[key] {
		if s.work--; i+n > len(text) {
			continue
		}
		if n >= minLoose {
			if index, bit := s.end(text[i : i+n]); s.ends[index]&bit == 0 {
				continue
			}
		}
		s.work -= 16 + n
		value, ok := s.values[string(text[i:i+n])]
		inWord := i > 0 && class[text[i-1]]&class[text[i]]&alnum != 0 || i+n < len(text) && class[text[i+n-1]]&class[text[i+n]]&alnum != 0
		chance := inWord && (n < minLoose || value.origin == incidental) || n == len(text) && n < minCopy && value.origin != echo
		if ok && !chance {
			found = append(found, span{i, i + n, value.with})
		}
	}
	return found
}

// conceal replaces the secrets in valid JSON. The names of members are left
// alone unless they are data, as the keys of a table are.
func (s *secrets) conceal(raw []byte, also *literals) []byte {
	find := func(found []span, text []byte) []span { return also.find(s.find(found, text), text) }
	var edit func(l leaf) ([]byte, bool)
	edit = func(l leaf) ([]byte, bool) {
		switch {
		case len(l.text) < minNamed, l.binary(), IsAlias(l.text), isMask(l.text), l.isName && !distinctive(l.text),
			string(l.member) == "type" && slices.Contains(blockTypes, string(l.text)):
			return nil, false
		case structured(l.text):
			out := rewrite(l.text, edit)
			// A withheld value may itself be JSON, and then no leaf of it matches.
			whole, known := s.values[string(s.fold(bytes.TrimSpace(l.text)))]
			if known {
				return []byte(whole.with), true
			}
			return out, !bytes.Equal(out, l.text)
		}
		return replace(l.text, find)
	}
	return rewrite(raw, edit)
}

var blockTypes = strings.Fields("text image audio resource resource_link")
