package keyring_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/storetest"
	"github.com/postern/postern/internal/testenv"
)

func key(b byte) string { return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{b}, 32)) }

func TestSealAndMAC(t *testing.T) {
	r := keyring.New([32]byte{1})
	sealed := r.Seal("here", []byte("secret"))
	if plain, err := r.Open("here", sealed); err != nil || string(plain) != "secret" || bytes.Contains(sealed, plain) {
		t.Fatalf("opened %q, %v", plain, err)
	}
	_, moved := r.Open("there", sealed)
	_, short := r.Open("here", sealed[:3])
	_, other := keyring.New([32]byte{2}).Open("here", sealed)
	if moved == nil || short == nil || other == nil {
		t.Fatalf("moved: %v; cut short: %v; another key: %v", moved, short, other)
	}
	a, b := []byte("a"), []byte("b")
	sums := map[[32]byte]bool{r.MAC("p", a, b): true, r.MAC("p", []byte("ab")): true, r.MAC("pa", b): true, r.MAC("p", a, b, nil): true}
	if len(sums) != 4 || !sums[r.MAC("p", a, b)] {
		t.Fatal("MACs coincide or are not stable")
	}
}

func TestFirstStartsAgreeOnOneKey(t *testing.T) {
	s, _ := storetest.Open(t, testenv.Store(t))
	dir := filepath.Join(t.TempDir(), "state")
	if _, err := keyring.Open(t.Context(), s, dir, false); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("without create: %v", err)
	}
	var keys [8][]byte
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			if r, err := keyring.Open(t.Context(), s, dir, true); err == nil {
				keys[i] = r.Derive("x")
			}
		})
	}
	wg.Wait()
	for _, k := range keys {
		if k == nil || !bytes.Equal(k, keys[0]) {
			t.Fatalf("keys differ: %x", keys)
		}
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, "key"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	if _, err := keyring.Open(t.Context(), s, t.TempDir(), true); err == nil || !strings.Contains(err.Error(), "no root key") {
		t.Fatalf("a lost key must not be replaced by a new one: %v", err)
	}
}

func TestRootKeyFromTheEnvironment(t *testing.T) {
	t.Setenv(keyring.Variable, key(1)+"\r\n")
	s, before := testenv.Open(t)
	t.Setenv(keyring.NextVariable, key(2))
	if _, err := keyring.Rotate(t.Context(), s, "", func(*store.Tx) {}); err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{key(1): "not the store's root key", "short": "32 bytes"} {
		t.Setenv(keyring.Variable, value)
		if _, err := keyring.Open(t.Context(), s, "", true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", value, err)
		}
	}
	t.Setenv(keyring.Variable, key(2))
	if after, err := keyring.Open(t.Context(), s, "", false); err != nil || after.MAC("p") != before.MAC("p") {
		t.Fatalf("digests did not survive: %v", err)
	}
}

func TestInterruptedRotationLosesNothing(t *testing.T) {
	s, faults := storetest.Open(t, testenv.Store(t))
	dir := t.TempDir()
	before, err := keyring.Open(t.Context(), s, dir, true)
	if err != nil {
		t.Fatal(err)
	}
	for _, stored := range []bool{false, true} {
		old, _ := os.ReadFile(filepath.Join(dir, "key"))
		faults.Inject(storetest.Fault{Match: "COMMIT", Stored: stored, Down: true})
		if _, err := keyring.Rotate(t.Context(), s, dir, func(*store.Tx) {}); !errors.Is(err, store.ErrUnknown) {
			t.Fatal(err)
		}
		faults.Down(false)
		if after, err := keyring.Open(t.Context(), s, dir, false); err != nil || after.MAC("p") != before.MAC("p") {
			t.Fatalf("stored %v: %v", stored, err)
		}
		if now, _ := os.ReadFile(filepath.Join(dir, "key")); bytes.Equal(now, old) == stored {
			t.Fatalf("stored %v, but the key file says otherwise", stored)
		}
	}
}
