// Support-desk is a web application whose page an agent can work in, through Postern.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/postern/postern/examples/support-desk/desk"
	"github.com/postern/postern/web"
)

func main() {
	listen := flag.String("listen", "localhost:7421", "the address to serve on")
	postern := flag.String("postern", "http://localhost:7420", "where Postern is")
	flag.Parse()
	log.Printf("open http://%s", *listen)
	server := &http.Server{Addr: *listen, Handler: desk.New(*postern, web.Integrity()), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
