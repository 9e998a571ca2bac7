// Package web holds the browser library, which is served as it is written.
package web

import (
	"bytes"
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"
	"time"
)

// Path is where Postern serves the library.
const Path = "/postern.js"

//go:embed page/postern.js
var library []byte

// Integrity is the library's hash, as a script tag's integrity attribute takes it.
func Integrity() string {
	sum := sha512.Sum384(library)
	return "sha384-" + base64.StdEncoding.EncodeToString(sum[:])
}

// Tag is the line that adds the library to a page, given Postern's address.
func Tag(postern string) string {
	return fmt.Sprintf(`<script type="module" src="%s" integrity="%s" crossorigin="anonymous"></script>`,
		html.EscapeString(strings.TrimSuffix(postern, "/")+Path), Integrity())
}

// Serve answers with the library.
func Serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+Integrity()+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(library))
}
