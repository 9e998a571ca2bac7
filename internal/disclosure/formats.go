package disclosure

import (
	"bytes"
	"math"
	"regexp"
	"slices"
)

const (
	minToken = 19   // no well-known credential is shorter
	maxToken = 4096 // nor longer
	// A match with more base64 than this glued to it is a chance hit inside encoded data.
	maxGlued = 64
	maxKey   = 16 << 10 // a private key in PEM form
)

// Classes of bytes.
const (
	alnum   = 1 << iota
	encoded // of base64, in either alphabet
	token   // may be part of a credential
)

var class = func() (table [256]uint8) {
	for c := range table {
		switch b := byte(c); {
		case b-'0' <= 9 || (b|0x20)-'a' < 26:
			table[c] = alnum | encoded | token
		case bytes.IndexByte([]byte("+/-_"), b) >= 0:
			table[c] = encoded | token
		case bytes.IndexByte([]byte(".=~:!$"), b) >= 0:
			table[c] = token
		}
	}
	return table
}()

// reach returns the first position from i, at most limit further, whose byte is not of the class.
func reach(text []byte, i, limit int, of uint8) int {
	for end := min(len(text), i+limit); i < end && class[text[i]]&of != 0; {
		i++
	}
	return i
}

// credentials reports each well-known credential in text, unless work is spent. Only unbroken runs of
// minToken bytes can hold one, so it steps over ordinary words without reading them.
func (r *ruleset) credentials(text []byte, work *budget, report func(kind string, start, end int)) {
	for start := 0; start+minToken <= len(text); {
		i := start + minToken - 1
		for i >= start && class[text[i]]&token != 0 {
			i--
		}
		if i >= start {
			start = i + 1
			continue
		}
		end := reach(text, start+minToken, len(text), token)
		if r.inRun(text[:end], start, work, report); work.spent() {
			return
		}
		assertions(text[:end], start, report)
		webTokens(text[:end], start, report)
		start = end + 1
	}
	privateKeys(text, report)
}

// inRun tries each word of the run that begins at start and ends text.
func (r *ruleset) inRun(text []byte, start int, work *budget, report func(kind string, start, end int)) {
	glued := start // where the base64 characters before i begin
	for i := start; i+minToken <= len(text) && !work.spent(); i++ {
		if key := head(text[i:]); i-glued <= maxGlued && r.seen.has(uint64(key)) {
			if kind, n := match(r.formats[key], text[i:min(len(text), i+maxToken)], work); n > 0 {
				if kind != "" && !namesSigner(kind, text[:i]) {
					report(kind, i, i+n)
				}
				i += n
				glued = i
			}
		}
		if i = reach(text, i, len(text), alnum); i < len(text) && class[text[i]]&encoded == 0 {
			glued = i
		}
	}
}

// namesSigner reports whether a credential that follows before is the id of the key
// that signed a URL. The id opens nothing, and the link would be dead without it.
func namesSigner(kind string, before []byte) bool {
	return kind == "aws-access-token" && (bytes.HasSuffix(before, []byte("X-Amz-Credential=")) || bytes.HasSuffix(before, []byte("AWSAccessKeyId=")))
}

// match returns the longest credential that text begins with. One that is only an example has no kind.
func match(formats []*format, text []byte, work *budget) (kind string, length int) {
	for _, f := range formats {
		prefix := f.prefixOf(text)
		if prefix == 0 {
			continue
		}
		n, read := f.matchAt(text)
		end := reach(text, n, len(text), alnum)
		work.spend(max(read, end))
		if n < minToken || kind != "" && end <= length || f.bounded && end > n || reach(text, n, maxGlued+1, encoded) > n+maxGlued {
			continue
		}
		if kind == "" {
			length = end
		}
		if !madeUp(text[prefix:end]) && (f.examples == nil || !f.examples().Match(text[:end])) {
			kind, length = f.id, end
		}
	}
	return kind, length
}

// matchAt returns the length of the match that text begins with, and how much was read to find it.
func (f *format) matchAt(text []byte) (n, read int) {
	reader := bytes.NewReader(text)
	if match := f.pattern().FindReaderIndex(reader); match != nil {
		n = match[1]
	}
	return n, len(text) - reader.Len()
}

func (f *format) prefixOf(text []byte) int {
	for _, prefix := range f.prefixes {
		if len(prefix) < len(text) && bytes.EqualFold(text[:len(prefix)], []byte(prefix)) {
			return len(prefix)
		}
	}
	return 0
}

var (
	// What documentation puts in a key's place, and the examples in Stripe's and GitHub's manuals.
	examples = bytes.Fields([]byte("EXAMPLE XXXXXXXX 12345678 ABCDEFGH 4EC39HQLYJWDARJTT1ZDP7DC 16C7E42F292C6912E7710C838347AE178B4A"))
	// Names in code, such as lip_sync_animation_controller, can fit a loose format.
	words = regexp.MustCompile(`^(?:(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,16}|\d)\d{0,3}(?:[_.-]+|$))+$|^[a-z]*(?:[A-Z][a-z]{2,}){2,}\d*$`)
)

// madeUp reports whether what follows a prefix was written by a person, not drawn at random.
func madeUp(body []byte) bool {
	var counts [256]int
	for _, c := range body {
		counts[c]++
	}
	var entropy float64
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(len(body))
			entropy -= p * math.Log2(p)
		}
	}
	upper := bytes.ToUpper(body)
	unbroken := reach(body, 0, len(body), alnum) == len(body) && bytes.Equal(body, upper)
	return entropy < 2.5 || slices.ContainsFunc(examples, func(example []byte) bool { return bytes.Contains(upper, example) }) ||
		!unbroken && words.Match(body)
}

var (
	keyBegins = regexp.MustCompile(`^-----BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----`)
	keyEnds   = regexp.MustCompile(`^-----END[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----`)
)

// privateKeys reports PEM and PGP private keys, even if cut short or with their lines numbered.
func privateKeys(text []byte, report func(kind string, start, end int)) {
	for at := 0; ; {
		n := bytes.Index(text[at:], []byte("-----BEGIN"))
		if n < 0 {
			return
		}
		start := at + n
		marker := len(keyBegins.Find(text[start:min(len(text), start+80)]))
		at = start + max(marker, len("-----BEGIN"))
		if marker == 0 {
			continue
		}
		body, end := text[at:min(len(text), at+maxKey)], 0
		if n := bytes.Index(body, []byte("-----")); n >= 0 {
			if bytes.HasPrefix(body[n:], []byte("------")) {
				n++ // a removed line of a diff
			}
			if marker := len(keyEnds.Find(body[n:min(len(body), n+80)])); marker > 0 {
				end = at + n + marker
			}
			body = body[:n]
		}
		lines := keyLines(body)
		switch {
		case len(lines) == 0 || bytes.Contains(body[:lines[0].start], []byte(`\n`)): // only mentioned, or still escaped
		case end > 0 && !bytes.ContainsAny(body, `"'`):
			report("private-key", start, end)
		default: // code or other text stands between the lines, and is kept
			for _, line := range lines {
				report("private-key", at+line.start, at+line.end)
			}
		}
	}
}

// keyLines returns the lines of base64 that follow one another closely.
func keyLines(body []byte) (lines []span) {
	const gap, shortest = 160, 40
	last := 0
	for i := 0; i < len(body) && i-last <= gap; i++ {
		end := reach(body, i, len(body), encoded)
		if end-i >= shortest && !madeUp(body[i:end]) {
			lines, last = append(lines, span{start: i, end: end}), end
		}
		i = end
	}
	return lines
}
