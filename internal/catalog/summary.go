package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/schema"
)

// summaryValue is how many characters of one argument a summary shows.
const summaryValue = 120

var summaryArgument = regexp.MustCompile(`\{[^{}]+\}`)

// Summarize fills each {name} or {a.b} of the pinned summary from validated
// input. Text is put in quotes, so that an agent's words cannot pass for the
// operator's, and a value that is cut says so. With no template it is empty.
func (c *Checkpoint) Summarize(input []byte) string {
	return summaryArgument.ReplaceAllStringFunc(c.Summary, func(name string) string {
		raw := payload.Get(input, argumentPath(name)...)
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

// checkSummary refuses a misspelt argument, which an approver would be told was not given.
func (c *Checkpoint) checkSummary(top schema.Shape) error {
	for _, argument := range summaryArgument.FindAllString(c.Summary, -1) {
		shape := top
		for _, name := range argumentPath(argument) {
			if !shape.Declares(name) && !shape.Open() {
				return fmt.Errorf("the summary names %s, but the checkpoint has no such argument", argument)
			}
			shape = shape.Member(name)
		}
	}
	return nil
}

func argumentPath(braced string) []string { return strings.Split(braced[1:len(braced)-1], ".") }
