package server

import (
	"net/http"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/target/page"
	"github.com/postern/postern/web"
)

func (s *Server) routePages(mux *http.ServeMux) {
	mux.HandleFunc("GET "+web.Path, web.Serve)
	mux.Handle("GET "+page.SocketPath, s.gate.Pages())
}

// isForPages reports whether a page service's origin asks for one of the two things that it may have: the library and its socket.
func isForPages(r *http.Request, origin string, file *config.File) bool {
	return (r.URL.Path == web.Path || r.URL.Path == page.SocketPath) && file.PageService(origin) != ""
}
