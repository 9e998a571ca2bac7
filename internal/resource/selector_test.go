package resource_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/resource"
)

func selector(t interface{ Fatal(...any) }, text string) *resource.Selector {
	s, err := resource.ParseSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSelectors(t *testing.T) {
	tenant := func(name string) (string, bool) { return "acme", name == "account.tenant" }
	for _, c := range []struct {
		selector, id          string
		admits, reads, writes bool
	}{
		{"a/**", "a", true, true, true},
		{"a/**", "ab/c", false, false, false},
		{"a/*", "a/b/c", false, false, false},
		{"a/*F", "a/b%2F", false, false, false},
		{"a/100%/a%20b", "a/100%25/a%2520b", true, true, true},
		{"**/.env*", "f/w/.ENV.local", false, true, true},
		{"f/café", "f/CAFE\u0301", false, true, true},
		{"f/.git/**", "f/.g\u200cıt/config", false, true, true},
		{"f/w/keys/**", "f/W", false, false, true},
		{"f/w/**/.git/**", "f/w", false, false, true},
		{"f/w/**/.git/**", "f/w/src", false, false, false},
		{"c/*/cards", "c/1", false, false, false},
		{"c/**", "c/1/**", true, true, true},
		{"c/*", "c/1/**", false, true, true},
		{"c/1/**", "c/**", false, true, true},
		{"c/1/**", "c/2/**", false, false, false},
		{"**/.env", "f/**", false, true, true},
		{"t/{account.tenant}/**", "t/acme/x", true, true, true},
		{"t/{account.tenant}/**", "t/acme2", false, false, false},
		{"t/{account.unset}/**", "other/x", false, false, false},
	} {
		id, subtree := strings.CutSuffix(c.id, "/**")
		s, r := selector(t, c.selector), resource.Resource{ID: id, Subtree: subtree}
		admits, err1 := s.Admits(r, tenant)
		reads, err2 := s.Restricts(r, false, tenant)
		writes, err3 := s.Restricts(r, true, tenant)
		if admits != c.admits || reads != c.reads || writes != c.writes || err1 != nil || err2 != nil || err3 != nil {
			t.Errorf("%+v: got %v %v %v (%v %v %v)", c, admits, reads, writes, err1, err2, err3)
		}
	}
}

func TestMissingAttributeRefuses(t *testing.T) {
	s, r := selector(t, "t/x{account.tenant}/**"), resource.Resource{ID: "t/x"}
	for _, attributes := range []resource.Attributes{nil, func(string) (string, bool) { return "", true }} {
		if ok, err := s.Admits(r, attributes); ok || err == nil {
			t.Errorf("Admits: %v, %v", ok, err)
		}
		if ok, err := s.Restricts(r, false, attributes); !ok || err == nil {
			t.Errorf("Restricts: %v, %v", ok, err)
		}
	}
}

func TestMalformedSelectors(t *testing.T) {
	for _, text := range []string{"", "a/", "/a", "a/../b", "a**", "a/***", "a/{id}", "a/{account.}", "a/{account.id"} {
		if _, err := resource.ParseSelector(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSelectorsAgreeWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "a*", "*b", "a*b*", "**"}), 1, 4).Draw(t, "selector"), "/")
		id := rapid.StringMatching(`[ab]{1,2}(/[ab]{1,2}){0,3}`).Draw(t, "id")
		below := id + rapid.StringMatching(`(/[ab]{1,2}){0,2}`).Draw(t, "below")
		reference := regexp.MustCompile("^" + strings.NewReplacer("/**", "(/[^/]+)*", "*", "[^/]*").Replace("/"+text) + "$")
		s := selector(t, text)
		if got, _ := s.Admits(resource.Resource{ID: id}, nil); got != reference.MatchString("/"+id) {
			t.Fatalf("Admits is %v", got)
		}
		subtree := resource.Resource{ID: id, Subtree: true}
		admits, _ := s.Admits(subtree, nil)
		restricts, _ := s.Restricts(subtree, false, nil)
		if matches := reference.MatchString("/" + below); admits && !matches || matches && !restricts {
			t.Fatalf("subtree: admits %v, restricts %v", admits, restricts)
		}
	})
}

func TestWithin(t *testing.T) {
	for file, want := range map[string][2]bool{
		"/home/me/.Postern/key": {true, true},
		"/home/me/.postern":     {true, true},
		"/home/me/.postern2":    {false, false},
		"/home":                 {false, true},
		"/":                     {false, true},
		"":                      {false, false},
	} {
		r := resource.Resource{File: file}
		if got := [2]bool{resource.Within(r, "/home/me/.postern/", false), resource.Within(r, "/home/me/.postern", true)}; got != want {
			t.Errorf("%q: got %v", file, got)
		}
	}
}
