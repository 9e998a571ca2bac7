package disclosure

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/postern/postern/internal/payload"
)

// origin says why a value is withheld, and so how readily other text is taken for a copy of it.
type origin uint8

const (
	released   origin = iota // it is not withheld after all
	incidental               // its field is not listed
	named                    // its field is masked, aliased or omitted by name
	echo                     // the call sent it in place of an alias
)

const (
	minNamed = 3  // shorter values stand in any text by chance
	minCopy  = 6  // a whole field equal to a shorter value may be so by chance
	minLoose = 8  // from here on, a match inside a word is no chance
	minLong  = 63 // from here on, lengths do not fit in a word of bits
)

// secret is a withheld value, known by its hash.
type secret struct {
	sum        uint64
	begin, end uint64 // see beginning and ending
	with       string
	length     int32
	origin     origin
}

// secrets are the values that one result withholds. They are looked for, regardless
// of ASCII case, in all that it shows: a note or an error may quote them.
// All are learnt, then indexed, then looked for.
type secrets struct {
	values []secret
	folded []byte

	// Each of these has one entry for each hash of the same width, and is cheaper to consult than the next.
	shift   int
	begins  []uint8          // a bit for each beginning
	lengths []uint64         // a bit for each length of the values with that beginning
	ends    []uint8          // a bit for each ending
	bySum   []int32          // a place in values, plus one
	long    map[uint64][]int // the lengths from minLong on
	short   bool             // some value is below minLoose
	work    int              // bytes that may still be compared, which keeps time linear
}

var seed = maphash.MakeSeed()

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
	if text = bytes.TrimSpace(text); len(text) < minNamed || from == incidental && !distinctive(text) {
		return
	}
	if len(s.values) == cap(s.values) {
		s.values = slices.Grow(s.values, len(s.values)+4)
	}
	text = s.fold(text)
	s.values = append(s.values, secret{maphash.Bytes(seed, text), beginning(text), ending(text), with, int32(len(text)), from})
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
	folded := slices.Grow(s.folded[:0], len(text))[:len(text)]
	for i, c := range text {
		folded[i] = folding[c]
	}
	s.folded = folded
	return folded
}

const golden = 0x9e3779b97f4a7c15

// beginning hashes the first bytes of a value: eight, or three of a short one.
func beginning(value []byte) uint64 {
	if len(value) < minLoose {
		return uint64(head(value)) * golden
	}
	return binary.LittleEndian.Uint64(value) * golden
}

// ending hashes a value's beginning, length and last bytes.
func ending(value []byte) uint64 {
	last := uint64(value[len(value)-1])
	if len(value) >= minLoose {
		last = binary.BigEndian.Uint64(value[len(value)-8:])
	}
	return (beginning(value) + uint64(len(value))<<32 ^ last) * golden
}

func (s *secrets) bit(hash uint64) uint8 { return 1 << (hash >> (s.shift - 3) & 7) }

// index prepares to search size bytes.
func (s *secrets) index(size int) {
	width := bits.Len(uint(len(s.values)+8)) + 1
	s.shift, s.work = 64-width, 1<<20+256*size
	s.begins, s.ends = make([]uint8, 1<<width), make([]uint8, 1<<width)
	s.lengths, s.bySum = make([]uint64, 1<<width), make([]int32, 1<<width)
	for i := range s.values {
		v := &s.values[i]
		old, place := s.lookup(v.sum)
		switch {
		case old == nil || old.origin < v.origin:
			*place = int32(i + 1)
		case old.origin == v.origin && old.with != v.with && v.origin != echo:
			old.with = withheld // two fields' stand-ins, of which neither may speak for the other
		}
		s.begins[v.begin>>s.shift] |= s.bit(v.begin)
		s.ends[v.end>>s.shift] |= s.bit(v.end)
		s.lengths[v.begin>>s.shift] |= 1 << min(v.length, minLong)
		s.short = s.short || v.length < minLoose
		if n := int(v.length); n >= minLong && !slices.Contains(s.long[v.begin], n) {
			if s.long == nil {
				s.long = map[uint64][]int{}
			}
			s.long[v.begin] = append(s.long[v.begin], n)
		}
	}
}

// lookup returns the value with this hash, or nil, and its entry in bySum.
func (s *secrets) lookup(sum uint64) (*secret, *int32) {
	for i := sum >> s.shift; ; i = (i + 1) & uint64(len(s.bySum)-1) {
		if place := &s.bySum[i]; *place == 0 {
			return nil, place
		} else if v := &s.values[*place-1]; v.sum == sum {
			return v, place
		}
	}
}

// exactly returns the secret that folded text is, or nil.
func (s *secrets) exactly(folded []byte) *secret {
	if end := ending(folded); s.ends[end>>s.shift]&s.bit(end) == 0 {
		return nil
	}
	s.work -= 16 + len(folded)
	if v, _ := s.lookup(maphash.Bytes(seed, folded)); v != nil && v.origin != released {
		return v
	}
	return nil
}

// release forgets the unlisted values that a listed field of data shows whole.
func (s *secrets) release(data []byte) {
	rewrite(data, func(l leaf) ([]byte, bool) {
		if len(l.text) >= minLoose && !l.isName {
			if v := s.exactly(s.fold(l.text)); v != nil && v.origin == incidental {
				v.origin = released
			}
		}
		return nil, false
	})
}

func (s *secrets) find(found []span, text []byte) []span {
	const shortLengths = 1<<minLoose - 1
	text = s.fold(text)
	for i := 0; i+minLoose <= len(text); i++ {
		if begin := beginning(text[i : i+minLoose]); s.begins[begin>>s.shift]&s.bit(begin) != 0 {
			found = s.at(found, text, i, begin, ^uint64(shortLengths))
		}
	}
	for i := 0; s.short && i+minNamed <= len(text); i = reach(text, i, len(text), alnum) + 1 {
		if begin := beginning(text[i : i+minNamed]); s.begins[begin>>s.shift]&s.bit(begin) != 0 {
			found = s.at(found, text, i, begin, shortLengths)
		}
	}
	return found
}

func isNumber(text []byte) bool {
	return len(text) <= 64 && (text[0] == '-' || text[0]-'0' <= 9) && payload.Check(text) == nil
}

// at appends the values of the given lengths that start at text[i].
func (s *secrets) at(found []span, text []byte, i int, begin, lengths uint64) []span {
	try := func(n int) {
		if s.work--; i+n > len(text) {
			return
		}
		v := s.exactly(text[i : i+n])
		if v == nil {
			return
		}
		inWord := i > 0 && class[text[i-1]]&class[text[i]]&alnum != 0 || i+n < len(text) && class[text[i+n-1]]&class[text[i+n]]&alnum != 0
		if v.origin == incidental && n < len(text) && isNumber(text) { // -12500000 is no copy of 12500000, and must stay a number
			return
		}
		if chance := inWord && (n < minLoose || v.origin == incidental) || n == len(text) && n < minCopy && v.origin != echo; !chance {
			found = append(found, span{i, i + n, v.with})
		}
	}
	for lengths &= s.lengths[begin>>s.shift]; lengths != 0 && s.work > 0; lengths &= lengths - 1 {
		if n := bits.TrailingZeros64(lengths); n < minLong {
			try(n)
			continue
		}
		for _, n := range s.long[begin] {
			try(n)
		}
	}
	return found
}
