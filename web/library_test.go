package web

import (
	"bytes"
	"compress/gzip"
	"regexp"
	"testing"
)

func TestLibraryIsSmallAndStandsAlone(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(library); err != nil || w.Close() != nil || packed.Len() >= 10_000 {
		t.Fatalf("the library is %d bytes gzipped (%v)", packed.Len(), err)
	}
	if found := regexp.MustCompile(`(?m)^import |import\(|Storage\b|indexedDB|\.cookie|querySelector`).Find(library); found != nil {
		t.Fatalf("the library may not import, store or read from the DOM, and has %q", found)
	}
}
