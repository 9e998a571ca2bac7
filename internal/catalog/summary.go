package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// summaryValue is how many characters of one argument a summary shows.
const summaryValue = 120

var summaryArgument = regexp.MustCompile(`\{[^{}]+\}`)

// Summarize fills each {name} or {a.b} of the pinned summary from validated
// input. Text is put in quotes, so that an agent's words cannot pass for the
// operator's, and a value that is cut says so. With no template it is empty.
func (c *Checkpoint) Summarize(input []byte) string {
	return summaryArgument.ReplaceAllStringFunc(c.Summary, func(name string) string {
		raw := payload.Get(input, strings.Split(name[1:len(name)-1], ".")...)
		if raw == nil {
			return "(not given)"
		}
		text, quoted := payload.String(raw)
		if !quoted {
			text = string(raw)
		}
		var rest string
		if characters := []rune(text); len(characters) > summaryValue {
			text, rest = string(characters[:summaryValue]), fmt.Sprintf("… (%d more characters)", len(characters)-summaryValue)
		}
		if quoted {
			text = strconv.Quote(text)
		}
		return payload.Visible(text) + rest
	})
}

// SummaryArguments returns the path of each argument that the summary names.
func (s Settings) SummaryArguments() (paths [][]string) {
	for _, name := range summaryArgument.FindAllString(s.Summary, -1) {
		paths = append(paths, strings.Split(name[1:len(name)-1], "."))
	}
	return paths
}
