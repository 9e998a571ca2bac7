package resource_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// extract gives IDs with "/**" after a subtree, or "error: ...".
func extract(t interface{ Fatal(...any) }, templates, input string) string {
	var parsed []*resource.Template
	for text := range strings.FieldsSeq(templates) {
		template, err := resource.ParseTemplate(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, template)
	}
	value, err := payload.Parse([]byte(input))
	if err != nil {
		t.Fatal(err)
	}
	found, err := resource.Extract(parsed, value, nil)
	if err != nil {
		return "error: " + err.Error()
	}
	var ids []string
	for _, r := range found {
		if r.Subtree {
			r.ID += "/**"
		}
		ids = append(ids, r.ID)
	}
	return strings.Join(ids, " ")
}

func expect(t *testing.T, about, got, want string) {
	t.Helper()
	if cause, refused := strings.CutPrefix(want, "error: "); got != want && (!refused || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, cause)) {
		t.Errorf("%s: got %q, want %q", about, got, want)
	}
}

func TestExtract(t *testing.T) {
	for _, c := range [][3]string{
		{"c/{id}/o/{o.id}", `{"id":9007199254740993,"o":{"id":"x"}}`, "c/9007199254740993/o/x"},
		{"c/{id}", `{"id":[42,4.2e1,"42"]}`, "c/42"},
		{"c/{id}", `{"id":["1/o/2","..","*","%2F"]}`, "c/1%2Fo%2F2 c/%2E%2E c/%2A c/%252F"},
		{"c/{a}-{b}", `{"a":[1,2],"b":[3,4]}`, "c/1-3 c/1-4 c/2-3 c/2-4"},
		{"c/{rows.id}", `{"rows":[{"id":1},{}]}`, "c/1 c/**"},
		{"c/{id}/o/{o}", `{"id":1}`, "c/1/o/**"},
		{"c/{id}/o/{o}", `{"id":null,"o":1}`, "c/**"},
		{"c/x{id}", `{"id":""}`, "c/**"},
		{"a/{a} b/{b}", `{"a":1,"b":[]}`, "a/1 b/**"},
		{"f/{p:path}", `{"p":["/","/a/100%"]}`, "f f/a/100%25"},
		{"c/{id}", `{"id":[]}`, "error: no resource"},
		{"{id}/x", `{}`, "error: id is needed"},
		{"c/{id}", `{"id":1.5}`, "error: string or an integer"},
		{"c/{id}", `{"id":1e999999999}`, "error: string or an integer"},
		{"c/{id}", `{"id":{"$ne":1}}`, "error: string or an integer"},
		{"c/{a.b}", `{"a":"b"}`, "error: a must be an object"},
		{"c/{id}", `{"id":"` + strings.Repeat("x", 5000) + `"}`, "error: longer than 4096"},
		{"c/{a}/{a}/{a}/{a}", `{"a":[` + strings.Repeat("1,", 900) + `1]}`, "error: more than 1000"},
	} {
		expect(t, c[0], extract(t, c[0], c[1]), c[2])
	}
}

func TestHosts(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://Docs.Example.:8443/a?b#c":     "h/docs.example",
		"https://good.example@evil.example/":   "h/evil.example",
		"https://good.example:1@evil.example":  "h/evil.example",
		"https://bücher.example":               "h/xn--bcher-kva.example",
		"https://ＥＶＩＬ。example。/":               "h/evil.example",
		"http://[::FFFF:192.0.2.1]:80/":        "h/192.0.2.1",
		"http://[2001:DB8:0::1]":               "h/2001:db8::1",
		"http://my_host/pkg@1":                 "h/my_host",
		"https://good.example/@evil.example":   "h/good.example h/evil.example",
		"Ann <a@One.example>; b@two.example":   "h/one.example h/two.example",
		`"Doe, J" <j+x@one.example>`:           "h/one.example",
		"mailto:a@one.example":                 "h/one.example",
		`https://good.example\@evil.example`:   "error: backslash",
		"https://good.example\t.evil.example":  "error: control",
		"https://a.example/ https://b.example": "error: white space",
		"https://a@b@evil.example":             "error: must be a URL",
		"https://evil.example／.good.example":   "error: must be a URL",
		"https://%65vil.example":               "error: must be a URL",
		"https://a.example../":                 "error: must be a URL",
		"https:evil.example":                   "error: must be a URL",
		"file:///etc/hosts":                    "error: must be a URL",
		"https://faß.example":                  "error: xn--",
		"http://0xc0.0.2.1/":                   "error: four decimal",
		"http://3221225985/":                   "error: four decimal",
		"evil.example/a@good.example":          "error: must be a URL",
		"a%evil.example@good.example":          "error: must be a URL",
		`"a@evil.example" <b@good.example>`:    "error: must be a URL",
		"a@good.example b@evil.example":        "error: must be a URL",
		"mailto:a@good.example?cc=b@e.example": "error: must be a URL",
	} {
		expect(t, text, extract(t, "h/{to:host}", fmt.Sprintf(`{"to":%s}`, payload.AppendString(nil, text))), want)
	}
	expect(t, "a URL by name", extract(t, "h/{url:host}", `{"url":"https://a.example/@b.example"}`), "h/a.example")
}

func TestCleanPath(t *testing.T) {
	for _, c := range [][3]string{
		{"//a/./b/", "", "/a/b"},
		{"a..b/...", "/w/", "/w/a..b/..."},
		{"~/a", "/w", `error: "~"`},
		{"~$a.docx", "/w", "/w/~$a.docx"},
		{"C:/a", "/w", "/w/C:/a"},
		{`c:\a\.\b`, "", "C:/a/b"},
		{`a\b`, `D:\w`, "D:/w/a/b"},
		{"a", "", "error: no base"},
		{"~", "", `error: "~"`},
		{"/w/a/../b", "/w", `error: ".."`},
		{`a\..\b`, "/w", "error: backslash"},
		{`a\..\b`, `C:\w`, `error: ".."`},
		{"/w/a\x00b", "", "error: control"},
		{"/w/.env /", "", "error: white space"},
		{`\\host\share`, `C:\w`, "error: drive letter"},
		{`.env.`, `C:\w`, "error: ends in a dot"},
		{`.env::$DATA`, `C:\w`, "error: colon"},
	} {
		got, err := resource.CleanPath(c[0], c[1])
		if err != nil {
			got = "error: " + err.Error()
		}
		expect(t, c[0], got, c[2])
	}
}

func TestMalformedTemplates(t *testing.T) {
	for _, text := range []string{"", "/a", "a//b", "a/{", "a/}", "a/{}", "a/{{b}}", "a/{b.}", "a/{b:url}", "a/*", "{p:path}", "a/x{p:path}", "a/{p:path}/b"} {
		if _, err := resource.ParseTemplate(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAValueIsOneSegmentThatSelectsOnlyItself(t *testing.T) {
	value := rapid.StringMatching(`([a/*.%{}\n]|2F|25|\*\*){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := value.Draw(t, "a"), value.Draw(t, "b")
		id := extract(t, "c/{id}", fmt.Sprintf(`{"id":%s}`, payload.AppendString(nil, a)))
		if ancestry := resource.Ancestry(id); len(ancestry) != 2 {
			t.Fatalf("ancestry %q", ancestry)
		}
		for _, text := range []string{"c/" + resource.Escape(b), "c/{account.id}"} {
			got, err := selector(t, text).Admits(resource.Resource{ID: id}, func(string) (string, bool) { return b, true })
			if err != nil || got != (a == b) {
				t.Fatalf("%s on %s: %v, %v", text, id, got, err)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a/{b.c:host}/x{d}", "a/**/{account.id}*", "https://u:p@a.example.:1/x", "/a/./b/", `C:\a`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if template, err := resource.ParseTemplate(text); err == nil {
			if found, err := resource.Extract([]*resource.Template{template}, map[string]any{}, nil); err == nil && found[0].ID == "" {
				t.Fatal("an empty ID")
			}
		}
		if s, err := resource.ParseSelector(text); err == nil {
			r := resource.Resource{ID: "a/b"}
			admits, _ := s.Admits(r, nil)
			if restricts, _ := s.Restricts(r, false, nil); admits && !restricts {
				t.Fatal("admits more than it restricts")
			}
		}
		if clean, err := resource.CleanPath(text, "/w"); err == nil {
			if again, err := resource.CleanPath(clean, "/other"); again != clean || strings.Contains(clean+"/", "/../") {
				t.Fatalf("%q, then %q, %v", clean, again, err)
			}
		}
		got := extract(t, "h/{url:host}", fmt.Sprintf(`{"url":%s}`, payload.AppendString(nil, text)))
		if u, err := url.Parse(text); err == nil && u.Host != "" && !strings.HasPrefix(got, "error") && !strings.ContainsAny(got, ":") && !strings.ContainsFunc(u.Host, func(r rune) bool { return r > 'z' || r == '[' }) {
			if want := "h/" + strings.TrimSuffix(strings.ToLower(u.Hostname()), "."); got != want {
				t.Fatalf("got %s, net/url reads %s", got, want)
			}
		}
	})
}
