// Native-service is a stock room that publishes its own checkpoints to Postern.
// See docs/native-services.md.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/postern/postern/service"
)

type item struct {
	SKU string `json:"sku" jsonschema:"The item's code, such as bolt."`
}

type order struct {
	item
	Count uint16 `json:"count" jsonschema:"How many to take."`
}

type level struct {
	Left int `json:"left"`
}

type room struct {
	mu    sync.Mutex
	stock map[string]int
}

func (r *room) look(_ context.Context, _ *service.Assertion, in item) (level, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return level{r.stock[in.SKU]}, nil
}

func (r *room) take(_ context.Context, call *service.Assertion, in order) (level, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stock[in.SKU] < int(in.Count) {
		return level{}, service.Failure("There are not that many in stock.")
	}
	r.stock[in.SKU] -= int(in.Count)
	log.Printf("%s took %d of %q through %s", call.Account, in.Count, in.SKU, call.Originator)
	return level{r.stock[in.SKU]}, nil
}

func main() {
	postern := flag.String("postern", "http://localhost:7420", "Postern's address")
	listen := flag.String("listen", "localhost:7430", "where to serve, as postern.yaml says")
	flag.Parse()

	r, items := &room{stock: map[string]int{"bolt": 100}}, []string{"items/{sku}"}
	s := service.New(*postern, "stock")
	service.Handle(s, service.Checkpoint{Name: "look", Version: 1, Description: "Tells how many of an item are left.", Effect: service.Read, Resource: items}, r.look)
	service.Handle(s, service.Checkpoint{Name: "take", Version: 1, Description: "Takes items out of stock.", Effect: service.Write, Resource: items}, r.take)

	listener, err := net.Listen("tcp", *listen)
	if err == nil {
		err = s.Publish(context.Background(), os.Getenv("PUBLISH_TOKEN"))
	}
	if err != nil {
		log.Fatal(err)
	}
	log.Print("published, and serving on ", listener.Addr())
	log.Fatal((&http.Server{Handler: s, ReadTimeout: time.Minute}).Serve(listener))
}
