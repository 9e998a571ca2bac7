package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/postern/postern/internal/payload"
)

// words are the functions that templates can call.
var words = template.FuncMap{
	"text":     func(s string) template.HTML { return marked(s, "") },
	"lines":    func(s string) template.HTML { return marked(s, "\n\t") },
	"sentence": sentence,
	"join":     strings.Join,
	"plain":    func(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") },
	"number":   number,
	"count":    count,
	"span":     span,
	"relative": relative,
	"tone":     func(state any) string { return tones[fmt.Sprint(state)] },
}

// tones are the classes that colour a state's name.
var tones = map[string]string{
	"allowed": "good", "succeeded": "good", "approved": "good", "used": "good", "active": "good", "reviewed": "good",
	"pending": "warn", "indeterminate": "warn", "high": "warn", "unreviewed": "warn",
	"denied": "bad", "failed": "bad", "refused": "bad", "rejected": "bad", "critical": "bad", "open": "bad",
}

// marked writes text as HTML in which each invisible or direction-changing
// character, but for those kept, is a highlighted code point. No text can
// imitate the highlight, as it could imitate an escape.
func marked(text, keep string) template.HTML {
	hidden := func(r rune) bool { return payload.Invisible(r) && !strings.ContainsRune(keep, r) }
	var out strings.Builder
	for text = strings.ToValidUTF8(text, "\uFFFD"); ; {
		at := strings.IndexFunc(text, hidden)
		if at < 0 {
			return template.HTML(out.String() + template.HTMLEscapeString(text))
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		_, _ = fmt.Fprintf(&out, "%s<mark>%U</mark>", template.HTMLEscapeString(text[:at]), r)
		text = text[at+size:]
	}
}

// sentence gives an error's text a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

func number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return count(int(d.Seconds()), "second")
	case d < 90*time.Minute:
		return count(int(d.Round(time.Minute).Minutes()), "minute")
	case d < 2*day:
		return count(int(d.Round(time.Hour).Hours()), "hour")
	}
	return count(int(d.Round(day)/day), "day")
}

func relative(t time.Time) string {
	switch d := time.Until(t); {
	case d > 0:
		return "in " + span(d)
	case d > -time.Minute:
		return "just now"
	default:
		return span(-d) + " ago"
	}
}
