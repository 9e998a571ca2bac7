package dpop

import (
	"path/filepath"
	"testing"
	"time"
)

var request = Request{Method: "POST", URL: "https://postern.test/mcp", Token: "token"}

func prove(t testing.TB) (*Key, string) {
	path := filepath.Join(t.TempDir(), "keys", "device.pem")
	key, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Create(path); err != nil || again.Thumbprint != key.Thumbprint {
		t.Fatalf("the key was not kept: %v", err)
	}
	proof, err := key.Prove(Request{"POST", "https://Postern.test:443/mcp", "token"})
	if err != nil {
		t.Fatal(err)
	}
	return key, proof
}

func TestProofIsForOneMethodAndMoment(t *testing.T) {
	now := time.Now()
	key, proof := prove(t)
	if _, err := Verify(proof, key.Thumbprint, request, now); err != nil {
		t.Fatal(err)
	}
	for _, off := range []time.Duration{-2 * Window, 2 * Window} {
		if _, err := Verify(proof, key.Thumbprint, request, now.Add(off)); err == nil {
			t.Errorf("accepted %v from its time", off)
		}
	}
	if _, err := Verify(proof, key.Thumbprint, Request{"GET", request.URL, request.Token}, now); err == nil {
		t.Error("accepted for another method")
	}
}

// However a proof is spelt, it has one id, so that no spelling escapes the check for replay.
func FuzzVerify(f *testing.F) {
	now := time.Now()
	key, proof := prove(f)
	want, _ := Verify(proof, key.Thumbprint, request, now)
	for _, seed := range []string{proof, proof + "=", " " + proof, "eyJhbGciOiJub25lIn0.e30.", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := Verify(text, key.Thumbprint, request, now); err == nil && id != want {
			t.Errorf("%q passes as a new proof", text)
		}
	})
}
