package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// benchCase is one kind of load.
type benchCase struct {
	name        string
	tool        string
	body        string // the members of the arguments, apart from the id
	connections int
	keyed       bool
	rate        int // calls a second, whatever the replies do; zero waits for each reply
}

var cases = []benchCase{
	{name: "read 200 B", tool: "read", body: records(200), connections: 32},
	{name: "read 64 KiB text", tool: "read", body: prose(64 << 10), connections: 32},
	{name: "read 64 KiB records", tool: "read", body: records(64 << 10), connections: 32},
	{name: "keyed write 200 B", tool: "write", body: records(200), connections: 32, keyed: true},
	{name: "one connection", tool: "read", body: records(200), connections: 1},
	{name: "open loop 2000/s", tool: "read", body: records(200), connections: 64, rate: 2000},
}

const inputSchema = `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
	"id":{"type":"integer","minimum":0},
	"text":{"type":"string"},
	"items":{"type":"array","items":{"type":"object","required":["sku","quantity"],"properties":{
		"sku":{"type":"string","maxLength":40},"quantity":{"type":"integer","minimum":1},"price":{"type":"number"},
		"tags":{"type":"array","items":{"type":"string"}},
		"ship":{"type":"object","properties":{"city":{"type":"string"},"express":{"type":"boolean"}}}}}}}}`

var words = strings.Fields(`the order was sent to a depot near Zürich and is waiting for its key customer who asked about
	delivery times, prices or returns. Please check stock before you confirm: some items have gone (task skipped)`)

// prose is text of about size bytes, with line breaks and some letters beyond ASCII.
func prose(size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(len(words))])
		if random.IntN(12) == 0 {
			text.WriteString(`\n`)
		} else {
			text.WriteByte(' ')
		}
	}
	return `"text":"` + text.String() + `"`
}

// records is a list of nested order lines of about size bytes.
func records(size int) string {
	random := rand.New(rand.NewPCG(3, 4))
	word := func() string { return words[random.IntN(len(words))] }
	var items []string
	for length := 0; length < size-20; length += len(items[len(items)-1]) + 1 {
		items = append(items, fmt.Sprintf(`{"sku":"A-%05d","quantity":%d,"price":%d.%02d,"tags":[%q],"ship":{"city":%q,"express":%t}}`,
			random.IntN(1e5), 1+random.IntN(9), random.IntN(500), random.IntN(100), word(), word(), random.IntN(2) == 0))
	}
	return `"items":[` + strings.Join(items, ",") + `]`
}
