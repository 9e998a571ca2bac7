package rest

import (
	"fmt"
	"net/http"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/surface"
)

func (a api) publish(w http.ResponseWriter, r *http.Request) {
	added, err := a.gate.Publish(r.Context(), surface.Caller(r, name), r.PathValue("service"), r.Body)
	if err != nil {
		refuse(w, gate.AsRefusal(err))
		return
	}
	surface.JSON(w, http.StatusOK, fmt.Appendf(nil, "{\"added\":%d}\n", added))
}
