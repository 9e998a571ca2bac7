package console

import (
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
)

func TestMarkedTextLosesAndHidesNothing(t *testing.T) {
	pieces := regexp.MustCompile(`<mark>U\+([0-9A-F]+)</mark>`)
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"<mark>U+202E</mark>", "\u202e", "\U000e0041", "&lt;", `"`, "\r\n", "\x00"}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "text"), "")
		page := string(marked(text, ""))
		if rest := pieces.ReplaceAllString(page, ""); strings.ContainsAny(rest, `<>"'`) || strings.ContainsFunc(rest, payload.Invisible) {
			t.Fatalf("%q holds markup or something invisible", page)
		}
		read := pieces.ReplaceAllStringFunc(page, func(mark string) string {
			point, _ := strconv.ParseInt(pieces.FindStringSubmatch(mark)[1], 16, 32)
			return string(rune(point))
		})
		if html.UnescapeString(read) != text {
			t.Fatalf("%q reads as %q", page, read)
		}
	})
}

func TestFieldsTellAlikeValuesApart(t *testing.T) {
	got := showInput([]byte(`{"a.b":5, "a":{"b":"5"}, "":[[],{},null,""], "\u0430":"x\n\ny", "c":"x "}`)).Fields
	want := []field{
		{`["a.b"]`, "", "5"}, {"a.b", "text", "5"},
		{`[""][0]`, "", "[]"}, {`[""][1]`, "", "{}"}, {`[""][2]`, "", "null"}, {`[""][3]`, "empty text", ""},
		{`["\u0430"]`, "text, 3 lines", "x\n\ny"}, {"c", "text, with space at an end", "x "},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestInputTooLargeToListIsShownWhole(t *testing.T) {
	for _, raw := range []string{
		`{"a":[` + strings.Repeat("0,", maxFields) + `"\u202e"]}`,
		`{"a":1,"` + strings.Repeat("n", maxPath+1) + `":"\u202e"}`,
	} {
		if in := showInput([]byte(raw)); in.Fields != nil || in.JSON != raw || in.Hidden != 1 {
			t.Errorf("%d fields and %d hidden characters for %.30s", len(in.Fields), in.Hidden, raw)
		}
	}
}

func BenchmarkShowInput(b *testing.B) {
	for name, piece := range map[string]string{"text": "a line of text\\n", "invisible": "\u200b"} {
		raw := []byte(`{"text":"` + strings.Repeat(piece, (payload.MaxInput-20)/len(piece)) + `"}`)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				in := showInput(raw)
				marked(in.Fields[0].Value, "\n")
				marked(in.JSON, "\n")
			}
		})
	}
}
