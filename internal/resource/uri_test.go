package resource

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFromURI(t *testing.T) {
	for uri, want := range map[string]string{
		"notes://team/7":             "s/notes:/team/7",
		"NOTES://team//7/?page=2#x":  "s/notes:/team/7",
		"notes://te%61m/7":           "s/notes:/team/7",
		"notes://team%2F7":           "s/notes:/team%2F7 s/notes:/team/7",
		"notes://team%252F7":         "s/notes:/team%252F7 s/notes:/team/7",
		"https://u@a.example.:443/x": "s/https:/u@a.example.:443/x s/https:/a.example/x",
		"urn:isbn:1":                 "s/urn:/isbn:1",
		"notes://*":                  "s/notes:/%2A",
		"srv://work/a":               "s/srv:/work/a",
		"file:///srv/a%20b":          "s/srv/a b",
		"FILE://localhost/srv/a":     "s/srv/a",
		"file:/srv/a":                "s/srv/a",
		"file:///c:/Work/a":          "s/C:/Work/a",
		"file://docs/a":              "s/a s/file:/docs/a",

		"notes://a/../b": "", "notes://a/%2e%2E/b": "", "notes://a/%252e%252e%252fb": "", "notes://a/..;/b": "", "notes://a/.": "",
		"notes://a?p=../b": "", `notes://a\b`: "", "notes://a%5Cb": "", "notes://a%00": "", "notes://a%c0%ae": "", "notes://a%20": "",
		"notes://%2525252e": "", "no-scheme": "", " notes://a": "", "file:a": "", "file:///a?b": "", "file:///a#b": "",
	} {
		found, err := FromURI("s", uri, nil)
		var ids []string
		for _, r := range found {
			ids = append(ids, r.ID)
		}
		if got := strings.Join(ids, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", uri, got, err, want)
		}
	}
}

func TestNoSpellingOfAURIDodgesADeny(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deny, scheme, path := "s/notes:/team/secret/**", "notes://", "team/secret/7"
		if rapid.Bool().Draw(t, "file") {
			deny, scheme = "s/team/secret/**", "File:///"
		}
		for _, c := range path {
			scheme += rapid.SampledFrom([]string{string(c), strings.ToUpper(string(c)), fmt.Sprintf("%%%02x", c), fmt.Sprintf("%%25%02X", c)}).Draw(t, "letter")
		}
		selector, _ := ParseSelector(deny)
		found, err := FromURI("s", scheme, nil)
		if err != nil || !slices.ContainsFunc(found, func(r Resource) bool { hit, _ := selector.Restricts(r, false, nil); return hit }) {
			t.Fatalf("%s gives %v, %v", scheme, found, err)
		}
	})
}

func TestURITemplate(t *testing.T) {
	for _, c := range [][3]string{
		{"crm://customers/{id}", "crm://customers/a%40b", "map[id:a@b]"},
		{"crm://customers/{id}", "crm://customers/1/orders", "map[]"},
		{"file:///{+path}", "file:///a/b", "map[path:a/b]"},
		{"repo://{owner}/files{/path*}", "repo://me/files/a/b", "map[owner:me path:a/b]"},
		{"find://x{?q,n}", "find://x?q=1&n=2", "map[:q=1&n=2]"},
	} {
		template, err := ParseURITemplate(c[0])
		if got := fmt.Sprint(template.Match(c[1])); err != nil || got != c[2] {
			t.Errorf("%s on %s gives %s, %v", c[0], c[1], got, err)
		}
	}
}

func FuzzFromURI(f *testing.F) {
	for _, seed := range []string{"file:///a/%2e", "a://b@c:1/d%2Fe?f", "file://", "x://{a}{/b*}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		if template, err := ParseURITemplate(uri); err == nil {
			template.Fill(template.Match(uri))
		}
		found, err := FromURI("s", uri, nil)
		if (err == nil) == (len(found) == 0) {
			t.Fatalf("%v, %v", found, err)
		}
		for _, r := range found {
			if segments := strings.Split(r.ID, "/"); segments[0] != "s" || slices.Contains(segments, "..") || slices.Contains(segments, "") {
				t.Fatalf("%q", r.ID)
			}
		}
	})
}
