//go:build linux

// Package openapi times large OpenAPI documents, and calls to an HTTP API, through the built binary:
//
//	go test -bench . -benchtime 3x ./openapi
package openapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// document describes some operations in YAML, the slower form to read. Each has a schema of its own with so many
// fields, which refers to a shared one that refers to itself.
func document(operations, fields int) string {
	var paths, schemas strings.Builder
	for i := range operations {
		fmt.Fprintf(&paths, `  /things%[1]d/{id}:
    %[2]s:
      operationId: thing%[1]d
      summary: Works on thing %[1]d.
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      responses: {200: {description: The thing, content: {application/json: {schema: {$ref: '#/components/schemas/Thing%[1]d'}}}}}
`, i, []string{"get", "post"}[i%2])
		if i%2 == 1 {
			fmt.Fprintf(&paths, "      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Thing%d'}}}}\n", i)
		}
		fmt.Fprintf(&schemas, "    Thing%d:\n      type: object\n      properties:\n        tree: {$ref: '#/components/schemas/Node'}\n", i)
		for field := range fields {
			fmt.Fprintf(&schemas, "        field%d:\n          type: string\n          nullable: true\n          example: some text\n          description: %s\n",
				field, strings.Repeat("What this field means. ", 4))
		}
	}
	return "openapi: 3.0.3\npaths:\n" + paths.String() + "components:\n  schemas:\n" + schemas.String() +
		"    Node: {type: object, properties: {children: {type: array, items: {$ref: '#/components/schemas/Node'}}}}\n"
}

func gateway(b *testing.B, document string) *kit.Gateway {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"ok":true}`) }))
	b.Cleanup(api.Close)
	g := kit.New(b, kit.AllowAll+"services: {api: {openapi: {spec: api.yaml, url: '"+api.URL+"'}}}")
	kit.WriteFile(b, filepath.Join(g.Dir, "api.yaml"), document)
	return g
}

func BenchmarkPin(b *testing.B) {
	text := document(1000, 50)
	g := gateway(b, text)
	lock := filepath.Join(g.Dir, "postern.lock")
	var state *os.ProcessState
	for b.Loop() {
		kit.WriteFile(b, lock, "")
		pin := g.Command("pin", "--yes")
		kit.Run(b, pin).OK("Pinned 1000 new versions")
		state = pin.ProcessState
	}
	b.ReportMetric(float64(len(text))/1e6, "document-MB")
	b.ReportMetric(float64(len(kit.ReadFile(b, lock)))/1e6, "lock-MB")
	b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "cpu-s")
	b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1e3, "peak-MB")
}

func BenchmarkCatalog(b *testing.B) {
	for _, operations := range []int{10, 5000} {
		g := gateway(b, document(operations, 5))
		g.Pin()
		g.Start()
		agent := g.Agent("me", "coder")
		b.Run(fmt.Sprint("restart/", operations), func(b *testing.B) {
			for b.Loop() {
				g.Restart()
			}
		})
		b.Run(fmt.Sprint("thousand calls/", operations), func(b *testing.B) {
			for b.Loop() {
				for range 1000 {
					agent.Invoke("api/thing0@1", `{"id":7}`).Want(http.StatusOK, "")
				}
			}
		})
	}
}
