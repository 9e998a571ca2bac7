package audit

import (
	"crypto/hmac"
	"encoding/binary"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/resource"
)

// An Entry is a record as it is read back, with what follows from it.
type Entry struct {
	Index int64 `json:"index"`
	Record
	Originator Originator `json:"originator"`
	Ancestry   []string   `json:"ancestry"` // of all its resources, each once
	Version    int        `json:"checkpoint_version"`
	Erased     bool       `json:"erased"`            // its personal fields are gone
	Damaged    bool       `json:"damaged,omitempty"` // it is not as Postern wrote it
}

// An Originator is what caused a call. It is verified if it comes from the credential.
type Originator struct {
	Name     string `json:"name"`
	Verified bool   `json:"verified"`
}

func (l *line) entry() Entry {
	e := l.bare()
	e.derive()
	return e
}

func (l *line) bare() Entry {
	own := splitLine(l.index, strings.Clone(l.text)) // or a kept entry would keep its whole batch
	return Entry{Index: l.index, Record: own.record(), Erased: l.erased}
}

func (e *Entry) derive() {
	if e.Originator = (Originator{e.Agent, e.Agent != ""}); e.Agent == "" {
		e.Originator.Name = e.Declared
	}
	if _, version, ok := strings.Cut(e.Checkpoint, "@"); ok {
		e.Version, _ = strconv.Atoi(version) // a caller can ask for a checkpoint that is not one
	}
	seen := map[string]bool{}
	for _, id := range e.Resources {
		ancestry := resource.Ancestry(id)
		for _, ancestor := range ancestry[:min(len(ancestry), maxItems)] { // or a deep path would list as its square
			if !seen[ancestor] {
				seen[ancestor], e.Ancestry = true, append(e.Ancestry, ancestor)
			}
		}
	}
}

// check returns a line's leaf hash, and what is wrong with the line, if anything.
func (l *Log) check(h *hasher, ln *line) (leaf tlog.Hash, problem string) {
	leaf = h.hash(ln)
	if string(h.tag(ln.index, leaf)) != ln.tag {
		return leaf, "edited"
	}
	if ln.erased {
		f := fields(ln.secret)
		f.next('|')
		if when := f.next('|'); !hmac.Equal([]byte(f), []byte(l.erasureMAC(ln.index, leaf, when))) {
			return leaf, "erased, but not by Postern"
		}
	}
	return leaf, ""
}

// erasureMAC shows that the holder of the key erased this record. The tree cannot, as it is the same either way.
func (l *Log) erasureMAC(index int64, leaf tlog.Hash, when string) string {
	sum := l.ring.MAC("audit/erased", binary.BigEndian.AppendUint64(nil, uint64(index)), leaf[:], []byte(when))
	return b64.EncodeToString(sum[:16])
}
