// Package exposure times the filtering and scrubbing of results up to the result
// limit, on one core, and the commit that stores a list's aliases:
//
//	go test -bench . -cpu 1 ./exposure
package exposure

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/testenv"
)

const aliased = `{list: {$record: "customers/{id}", id: show, name: show, note: show, email: alias, card: mask}}`

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func view(b *testing.B, output string, mint func(disclosure.Held) string) *disclosure.View {
	var fields disclosure.Fields
	check(b, yaml.Unmarshal([]byte(output), &fields))
	exposure, err := disclosure.Compile(fields)
	check(b, err)
	return &disclosure.View{Exposure: exposure, Mint: mint}
}

// customers is a tool's result with its data twice. With a tail, the copy in the text differs and is filtered by itself.
func customers(from, n int, tail string) []byte {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf(`{"id":%d,"name":"Customer number %[1]d","email":"customer%[1]d@shop.example","card":"4111%012[1]d",`+
			`"note":"Prefers delivery in the morning, and asked about the order twice.","created":"2026-01-02T03:04:05Z","ref":"TX-%08[1]d"}`, from+i)
	}
	data := `{"list":[` + strings.Join(records, ",") + `]}`
	return []byte(`{"content":[{"type":"text","text":` + kit.Quote(data+tail) + `}],"structuredContent":` + data + `}`)
}

func BenchmarkFilter(b *testing.B) {
	for _, c := range []struct{ name, output, tail string }{
		{"omit", `{list: {id: show, name: show, note: show}}`, ""},
		{"differing copies", `{list: {id: show, name: show, note: show, card: mask}}`, "\n"},
		{"alias", aliased, ""},
	} {
		for _, n := range []int{1, 1000, 10_000, 70_000} { // the last is near the result limit
			b.Run(fmt.Sprintf("%s/%d", c.name, n), func(b *testing.B) {
				result := customers(0, n, c.tail)
				v := view(b, c.output, func(h disclosure.Held) string { return disclosure.AliasOf(sha256.Sum256(h.Value)) })
				b.SetBytes(int64(len(result)))
				for b.Loop() {
					_, _, err := v.Result(result, disclosure.ToolResult)
					check(b, err)
				}
			})
		}
	}
}

func BenchmarkScrub(b *testing.B) {
	s := disclosure.NewScrubber([]byte("a key"), []string{"shop-token-123456", "another-configured-value"})
	s.Text(strings.Repeat("a", 100)) // loads the rules
	noise := make([]byte, 3<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	for _, text := range []struct{ name, unit string }{
		{"prose", kit.ReadFile(b, "../../LICENSE")},
		{"code", kit.ReadFile(b, "../../internal/disclosure/formats.go")},
		{"records", `{"id":"550e8400-e29b-41d4-a716-446655440000","name":"Customer Name","url":"https://shop.example/c/42?q=a%20b","total":1250},`},
		{"base64", base64.StdEncoding.EncodeToString(noise)},
		// No ordinary text: each word is tried against a rule until the budget is spent, or each layer of escapes undone.
		{"prefixes", "pscale_pw_="},
		{"escapes", `\\%2525`},
	} {
		for _, size := range []int{200, 64 << 10, 32 << 20} {
			b.Run(fmt.Sprintf("%s/%d", text.name, size), func(b *testing.B) {
				raw := []byte(kit.Text(strings.Repeat(text.unit, size/len(text.unit)+1)[:size]))
				b.SetBytes(int64(len(raw)))
				for b.Loop() {
					s.JSON(raw)
				}
			})
		}
	}
}

// BenchmarkThousandAliases filters a list of 1,000 new records and stores their aliases.
func BenchmarkThousandAliases(b *testing.B) {
	s, keys := testenv.Open(b)
	book, owner := alias.New(s, keys), alias.Owner{Account: "me", Service: "shop"}
	v := view(b, aliased, func(h disclosure.Held) string { return book.Name(owner, h) })
	for from := 0; b.Loop(); from += 1000 {
		_, held, err := v.Result(customers(from, 1000, ""), disclosure.ToolResult)
		check(b, err)
		check(b, book.Keep(b.Context(), owner, held))
	}
}
