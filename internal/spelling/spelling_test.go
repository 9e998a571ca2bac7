package spelling

import "testing"

func TestChoose(t *testing.T) {
	for word, want := range map[string]string{
		"raed": `Did you mean "read"?`, "WRITE": `Did you mean "write"?`, "distructiv": `Did you mean "destructive"?`,
		"delete": "Use read, write or destructive.", "": "Use read, write or destructive.",
	} {
		if got := Choose(word, []string{"read", "write", "destructive"}); got != want {
			t.Errorf("%q: %s", word, got)
		}
	}
}
