// Package testenv gives tests a store, and decides what happens when a program that they need is missing.
package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// Missing skips the test for lack of what, or fails it if POSTERN_TEST_REQUIRE is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("POSTERN_TEST_REQUIRE") != "" {
		t.Fatalf("this test needs %s, and POSTERN_TEST_REQUIRE is set", what)
	}
	t.Skipf("this test needs %s", what)
}

// Store returns the location of a new, empty store: a SQLite file, or a PostgreSQL database if
// POSTERN_TEST_STORE is "postgres".
func Store(t testing.TB) string {
	t.Helper()
	if os.Getenv("POSTERN_TEST_STORE") == "postgres" {
		return Database(t)
	}
	return File(t)
}

// File returns the location of a new SQLite store.
func File(t testing.TB) string { return filepath.Join(t.TempDir(), "postern.db") }

// EachStore runs test with a new store of each kind.
func EachStore(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, File(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Database(t)) })
}

// Open returns a new store, as Store chooses it, and its keys.
func Open(t testing.TB) (*store.Store, *keyring.Ring) {
	t.Helper()
	return OpenAt(t, Store(t), t.TempDir())
}

// OpenAt opens the store at location with the root key in dir, and closes it when the test ends.
func OpenAt(t testing.TB, location, dir string) (*store.Store, *keyring.Ring) {
	t.Helper()
	s, err := store.Open(t.Context(), location)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	ring, err := keyring.Open(t.Context(), s, dir, true)
	check(t, err)
	return s, ring
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
