package disclosure

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Finding says why input may not be sent. It never holds the credential.
type Finding struct {
	Field       string // a path of member names joined by dots
	Kind        string // the rule's name, "configured" or "unchecked"
	Placeholder bool   // what was found stands for a credential that was scrubbed earlier
}

// Advice is the finding as told to an agent.
func (f *Finding) Advice() string {
	where := "The input"
	if f.Field != "" {
		where = fmt.Sprintf("The argument %q", f.Field)
	}
	if f.Kind == unchecked && !f.Placeholder {
		return where + " cannot be sent: " + Flooded + ". Send it in smaller parts."
	}
	if f.Placeholder {
		return where + " holds a placeholder that Postern put in place of a credential (" + f.Kind + "). Sending it would overwrite the real value. " +
			"Change only the lines around it, or ask the person to make this edit."
	}
	return where + " holds a credential (" + f.Kind + "). Leave it out, for example by naming an environment variable instead, " +
		"or ask the operator to exempt this field or value."
}

// Inspect returns the first credential or placeholder in checked JSON input, or
// nil. The exempt fields may carry credentials, but not placeholders.
func (s *Scrubber) Inspect(input []byte, exempt []string) *Finding {
	scan := scan{s, budgetFor(len(input))}
	either := func(found []span, text []byte) []span { return s.placeholders(scan.find(found, text), text) }
	if !holds(input, either) && !scan.work.spent() {
		return nil
	}
	scan.work = budgetFor(len(input)) // an exempt field may have spent it
	var finding *Finding
	look := func(path []string, l leaf) {
		if finding != nil {
			return
		}
		found := search(l.text, s.placeholders, 0)
		placeholder := len(found) > 0
		switch {
		case placeholder, covers(exempt, path):
		case l.binary():
			found = s.configured.find(nil, l.text)
		default:
			found = search(l.text, scan.find, 0)
		}
		if len(found) > 0 {
			kind, _, _ := strings.Cut(strings.TrimPrefix(found[0].with, placeholderPrefix), ":")
			finding = &Finding{Field: strings.Join(path, "."), Kind: kind, Placeholder: placeholder}
		} else if scan.work.spent() {
			finding = &Finding{Field: strings.Join(path, "."), Kind: unchecked}
		}
	}
	visit(input, nil, look)
	return finding
}

// placeholders finds those that this key made. Text that only looks like one,
// as in this project's manual, is ordinary text.
func (s *Scrubber) placeholders(found []span, text []byte) []span {
	for at := 0; ; {
		n := bytes.Index(text[at:], []byte(placeholderPrefix))
		if n < 0 {
			return found
		}
		start := at + n
		at = start + len(placeholderPrefix)
		if end := at + bytes.IndexByte(text[at:min(len(text), at+128)], ']'); end > at+tagLength {
			if head := text[start : end-tagLength]; s.tag(head) == string(text[end-tagLength:end]) {
				found = append(found, span{start, end + 1, string(head)})
			}
		}
	}
}

// Allowing returns a scrubber that lets pass the well-known credentials which
// stand in the given fields of a result, wherever that result repeats them.
func (s *Scrubber) Allowing(result []byte, kind Kind, fields []string) *Scrubber {
	if len(fields) == 0 {
		return s
	}
	if slices.Contains(fields, "") {
		return s.Configured()
	}
	var hashes [][sha256.Size]byte
	work := budgetFor(len(result))
	for _, data := range copies(result, kind) {
		visit(data, nil, func(path []string, l leaf) {
			if covers(fields, path) {
				wellKnown().credentials(l.text, &work, func(_ string, start, end int) {
					hashes = append(hashes, sha256.Sum256(l.text[start:end]))
				})
			}
		})
	}
	return s.Except(hashes...)
}

// covers reports whether path is one of fields or lies below one. The empty field covers all.
func covers(fields, path []string) bool {
	if len(fields) == 0 {
		return false
	}
	joined := strings.Join(path, ".") + "."
	return slices.ContainsFunc(fields, func(field string) bool { return field == "" || strings.HasPrefix(joined, field+".") })
}

// visit calls look with each leaf of checked JSON and the names that lead to it.
func visit(raw []byte, path []string, look func(path []string, l leaf)) {
	switch raw = bytes.TrimSpace(raw); raw[0] {
	case '{':
		for name, value := range payload.Members(raw) {
			look(path, leaf{text: name, isName: true})
			visit(value, append(path, string(name)), look)
		}
	case '[':
		for value := range payload.Elements(raw) {
			visit(value, path, look)
		}
	default:
		l := leaf{text: scalar(raw)}
		if len(path) > 0 {
			l.member = []byte(path[len(path)-1])
		}
		look(path, l)
	}
}

// scalar returns a JSON string's text, or any other value as written.
func scalar(raw []byte) []byte {
	if raw[0] == '"' {
		return unquote(raw)
	}
	return raw
}
