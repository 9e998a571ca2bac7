package server

import (
	"net/http"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/surface"
)

// assertionKeys publishes the keys with which services verify assertions.
func (s *Server) assertionKeys(w http.ResponseWriter, r *http.Request) {
	keys, err := s.gate.AssertionKeys(r.Context())
	if err != nil {
		surface.Problem(w, gate.AsRefusal(err))
		return
	}
	w.Header().Set("Content-Type", "application/jwk-set+json")
	w.Header().Set("Cache-Control", "max-age=60")
	_ = jsonv1.NewEncoder(w).Encode(keys) // only a closed connection fails it
}
