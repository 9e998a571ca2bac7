package rest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/payload"
)

// A ServeMux cannot list its routes, so they are read from the source. e2e/openapi checks what they answer.
func TestEveryRouteIsDescribed(t *testing.T) {
	source, _ := os.ReadFile("rest.go")
	routes := regexp.MustCompile(`route\(http\.Method(\w+), "(.+?)"`).FindAllStringSubmatch(string(source), -1)
	if len(routes) == 0 {
		t.Fatal("found no route")
	}
	for _, route := range routes {
		if payload.Get(descriptionJSON(), "paths", route[2], strings.ToLower(route[1])) == nil {
			t.Errorf("openapi.yaml lacks %s %s", route[1], route[2])
		}
	}
}
