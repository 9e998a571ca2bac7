package page

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/catalog"
)

const sample = `{"records":{"notes":{"id":"show","phone":"held"}},
"capabilities":[{"name":"ring","description":"Rings.","record":"notes/{id}","aliases":{"to":"phone"},
"inputSchema":{"type":"object","properties":{"id":{"maximum":100},"to":{"pattern":"^[+]"}}}}]}`

func fingerprint(t *testing.T, manifest string) string {
	t.Helper()
	m, err := ParseManifest([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return m.Published()[1].Fingerprint()
}

func TestFingerprintFollowsMeaningAndNotSpelling(t *testing.T) {
	for _, respelt := range []string{"\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"), strings.Replace(sample, "100", "1e2", 1), strings.Replace(sample, `"Rings."`, `"\u0052ings.","title":""`, 1)} {
		if fingerprint(t, respelt) != fingerprint(t, sample) {
			t.Errorf("differs: %s", respelt)
		}
	}
	for old, changed := range map[string]string{"Rings.": "Rings!", "100": "101", "{id}": "{to}", `"name":"ring"`: `"name":"ring","effect":"read"`, `"record"`: `"errors":true,"record"`} {
		if fingerprint(t, strings.Replace(sample, old, changed, 1)) == fingerprint(t, sample) {
			t.Errorf("%s goes unnoticed", changed)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][3]string{{`"ring"`, `"describe"`, "is taken"}, {"notes/{id}", "notes", "tickets/{ticket}"}, {`"notes":`, `"a/b":`, "cannot name a collection"}, {"aliases", "alias", `"alias"`},
		{`"held"`, `"hold"`, "records.notes.phone"}, {`"held"`, `{"home":"held"}`, "own fields"}, {`"phone":"held"`, `"*":"held"`, "cannot be held"}} {
		if _, err := ParseManifest([]byte(strings.Replace(sample, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: %v", c[1], err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"records":{"a":null},"capabilities":[{"name":"x","inputSchema":7,"aliases":{"":""}},null]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := ParseManifest(raw)
		if err != nil {
			return
		}
		_, pinned, err := new(catalog.Catalog).Plan(catalog.Pinning{Service: "app", Published: m.Published()})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range pinned.All() {
			if c.Output == nil {
				t.Fatalf("%s would show whole results", c.Name)
			}
		}
	})
}
