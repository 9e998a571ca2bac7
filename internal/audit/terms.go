package audit

import (
	"math/bits"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A term is the hash of something that a search can ask for. How terms are made is part of the log's format.
type term uint64

// What a term is of. Facets come first: they have few values, so every combination of them is a term too, and
// a search for one agent's denials skips the blocks that hold both that agent and another's denials.
const (
	termKind = iota
	termAction
	termOutcome
	termAccount
	termAgent
	termCheckpoint // without its version
	facetCount
)

const (
	termRef = facetCount + iota
	termCommand
	termTrace
	termResource

	maxTermDepth = 16 // a deeper resource is found by its ancestor at this depth
	maxPairDepth = 3
)

type facets [facetCount]string

func newTerm(of int, value string) term {
	// The multiplication spreads the kind over all bits, so that sums of terms do not coincide.
	hi, lo := bits.Mul64(xxhash.Sum64String(value)+uint64(of), 0x9e3779b97f4a7c15)
	return term(hi ^ lo)
}

// appendTerms appends each facet that is set, and each pair of them.
func (f *facets) appendTerms(terms []term) []term {
	start := len(terms)
	for of, value := range f {
		if value != "" {
			terms = append(terms, newTerm(of, value))
		}
	}
	single := terms[start:]
	for i, a := range single {
		for _, b := range single[:i] {
			terms = append(terms, a+b)
		}
	}
	return terms
}

func (v *view) facets() facets {
	id, _, _ := strings.Cut(v.public[fieldCheckpoint], "@")
	return facets{v.public[fieldKind], v.public[fieldAction], v.public[fieldOutcome], v.account, v.agent, id}
}

// callers returns the terms that are paired with resources: a broad resource is in every block, so a
// search for what one agent did to it, or was denied on it, could otherwise skip none.
func (f *facets) callers() (terms [3]term) {
	for i, of := range [...]int{termAccount, termAgent, termOutcome} {
		if f[of] != "" {
			terms[i] = newTerm(of, f[of])
		}
	}
	return terms
}

// appendResourceTerms appends a term for the resource and each of its ancestors, and pairs the broadest with callers.
func appendResourceTerms(terms []term, resource string, callers [3]term) []term {
	for end, depth := 0, 0; end < len(resource) && depth < maxTermDepth; depth++ {
		if slash := strings.IndexByte(resource[end+1:], '/'); slash < 0 {
			end = len(resource)
		} else {
			end += 1 + slash
		}
		t := newTerm(termResource, resource[:end])
		if terms = append(terms, t); depth < maxPairDepth {
			terms = append(terms, t+callers[0], t+callers[1], t+callers[2])
		}
	}
	return terms
}

// A termSet gathers the terms of a block, dropping most repeats, in bounded memory.
type termSet struct {
	terms   []term
	full    bloom // takes over once there are too many terms to size a filter by
	recent  [8192]term
	facets  [64]facets // lately seen
	scratch []term
}

func (s *termSet) add(v *view) {
	terms := append(s.scratch[:0], newTerm(termRef, v.public[fieldCheckpoint]),
		newTerm(termCommand, v.public[fieldCommand]), newTerm(termTrace, v.public[fieldTrace]))
	f := v.facets()
	callers := f.callers()
	slot := terms[0] + callers[0] + callers[1] + callers[2]
	if seen := &s.facets[slot%term(len(s.facets))]; *seen != f {
		*seen, terms = f, f.appendTerms(terms)
	}
	for f := fields(v.resources); f != ""; {
		terms = appendResourceTerms(terms, f.next(','), callers)
	}
	for _, t := range terms {
		if seen := &s.recent[t%term(len(s.recent))]; *seen != t {
			*seen, s.terms = t, append(s.terms, t)
		}
	}
	if s.scratch = terms; bytesPerTerm*len(s.terms) >= maxBloom {
		s.full, s.terms = s.bloom(), s.terms[:0]
	}
}

func (s *termSet) bloom() bloom {
	b := s.full
	if b == nil {
		b = make(bloom, min(8+bytesPerTerm*len(s.terms), maxBloom))
	}
	for _, t := range s.terms {
		for i := range bloomProbes {
			at, bit := b.probe(t, i)
			b[at] |= bit
		}
	}
	return b
}

// A bloom filter says that a block lacks a term, or that it may have it. It is wrong about 1 time in 500.
type bloom []byte

const (
	bloomProbes  = 5
	bytesPerTerm = 2
	maxBloom     = 64 << 10
)

func (b bloom) probe(t term, i int) (at uint64, bit byte) {
	h := uint32(t) + uint32(i)*uint32(t>>32)
	n := uint64(h) * uint64(len(b)*8) >> 32
	return n / 8, 1 << (n % 8)
}

func (b bloom) mayHold(terms []term) bool {
	for _, t := range terms {
		for i := 0; i < bloomProbes && len(b) > 0; i++ {
			if at, bit := b.probe(t, i); b[at]&bit == 0 {
				return false
			}
		}
	}
	return true
}
