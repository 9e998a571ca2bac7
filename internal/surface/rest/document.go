package rest

import (
	_ "embed"
	"net/http"
	"sync"

	"github.com/postern/postern/internal/surface"
	"github.com/postern/postern/internal/target/openapi/document"
)

//go:embed openapi.yaml
var description []byte

var descriptionJSON = sync.OnceValue(func() []byte {
	text, _ := document.ToJSON(description) // a test reads it
	return text
})

// describe needs no token: the document is the same for every installation.
func describe(w http.ResponseWriter, _ *http.Request) {
	surface.JSON(w, http.StatusOK, descriptionJSON())
}
