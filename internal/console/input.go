package console

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Past these bounds a list of fields is no easier to read than the JSON, and
// could be many times its size.
const (
	maxFields = 500
	maxPath   = 500
)

// input is a call's input as it is shown: every value by its path, and the exact JSON.
type input struct {
	Fields []field // nil if the JSON is shown alone
	JSON   string
	Hidden int // how many characters of its names and values cannot be seen
}

type field struct{ Path, Kind, Value string }

func showInput(raw []byte) input {
	in := input{JSON: string(raw)}
	if !in.walk("", raw) {
		in.Fields = nil
	}
	if value, err := payload.Parse(raw); err == nil {
		in.Hidden = hiddenIn(value)
	}
	return in
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// walk lists the values in raw, and reports whether they all fit.
func (in *input) walk(path string, raw []byte) bool {
	before := len(in.Fields)
	if before == maxFields || len(path) > maxPath {
		return false
	}
	for name, value := range payload.Members(raw) {
		step := "." + string(name)
		if !plainName.Match(name) { // or the name "a.b" would read as b inside a
			step = "[" + strconv.QuoteToASCII(string(name)) + "]"
		}
		if !in.walk(strings.TrimPrefix(path+step, "."), value) {
			return false
		}
	}
	i := 0
	for value := range payload.Elements(raw) {
		if !in.walk(fmt.Sprintf("%s[%d]", path, i), value) {
			return false
		}
		i++
	}
	if len(in.Fields) == before && path != "" {
		in.Fields = append(in.Fields, newField(path, raw))
	}
	return true
}

// newField says which values are text, so that "5" and 5 differ, and how many
// lines one has, so that blank ones hide no ending.
func newField(path string, raw []byte) field {
	text, ok := payload.String(raw)
	switch lines := strings.Count(text, "\n") + 1; {
	case !ok:
		return field{path, "", string(raw)}
	case text == "":
		return field{path, "empty text", ""}
	case lines > 1:
		return field{path, "text, " + count(lines, "line"), text}
	case strings.TrimSpace(text) != text:
		return field{path, "text, with space at an end", text}
	}
	return field{path, "text", text}
}

func hiddenIn(value any) (n int) {
	switch value := value.(type) {
	case string:
		for _, r := range value {
			if payload.Invisible(r) && !strings.ContainsRune("\n\t", r) {
				n++
			}
		}
	case []any:
		for _, element := range value {
			n += hiddenIn(element)
		}
	case map[string]any:
		for name, member := range value {
			n += hiddenIn(name) + hiddenIn(member)
		}
	}
	return n
}
