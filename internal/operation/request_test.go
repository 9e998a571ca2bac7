package operation

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
)

// Whatever text is accepted arrives whole and in its own place, even at a server that unescapes a path twice and then cleans it.
func TestTextStaysInItsPlace(t *testing.T) {
	b := &Binding{Route: "GET /a/{p}/z", Parameters: []Parameter{{Name: "p", In: "path"}, {Name: "q", In: "query"}, {Name: "h", In: "header"}}}
	piece := rapid.SampledFrom([]string{"a", "b", "c", "é", ".", "/", `\`, "%", "2e", "2F", "?", "#", "&", "=", "+", ";", " ", "{p}", "\r\n"})
	rapid.Check(t, func(t *rapid.T) {
		values := map[string]any{"p": "p"}
		name := rapid.SampledFrom([]string{"p", "q", "h"}).Draw(t, "argument")
		text := strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "text"), "")
		values[name] = text
		r, err := b.Build(payload.Canonical(nil, values))
		if err != nil {
			if name == "q" || text != "" && strings.Trim(text, "abcé?#&=+") == "" {
				t.Fatalf("ordinary text is refused: %v", err)
			}
			return
		}
		u, err := url.Parse("http://shop.example" + r.Path + "?" + strings.Join(r.Query, "&"))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := url.PathUnescape(u.Path); err == nil {
			u.Path = again
		}
		if want := "/a/" + values["p"].(string) + "/z"; path.Clean(u.Path) != want || strings.Count(want, "/") != 3 ||
			name == "q" && (len(u.Query()) != 1 || u.Query().Get("q") != text) || strings.ContainsAny(strings.Join(r.Header, ""), "\r\n") {
			t.Fatalf("%+v", r)
		}
	})
}
