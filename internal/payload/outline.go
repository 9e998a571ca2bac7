package payload

import (
	"iter"
	"strings"
	"sync"
)

// An Outline says where each value of a document lies. It is walked in place of
// a tree, whose maps would cost more than all other checks of a call together.
type Outline struct {
	// Canonical is the prefix given to Read, followed by the document's Canonical form.
	Canonical []byte

	text  string
	nodes []node // in the order in which they start
	names []string
	spans []span
}

// node holds no pointer, so that the collector has nothing to follow.
type node struct {
	start, end    int32 // of the value in the text
	name, nameEnd int32 // of a member's name, without its quotes
	after         int32 // the index of the first node outside this one
	escaped       bool  // the name has an escape
}

var outlines = sync.Pool{New: func() any { return new(Outline) }}

// Read checks raw as Parse does, and outlines it and writes its canonical form
// in the same pass. The outline points into raw, and is valid until Release.
func Read(prefix, raw []byte) (*Outline, error) {
	o := outlines.Get().(*Outline)
	p := parser{text: view(raw), strict: true, outline: true, out: append(o.Canonical[:0], prefix...), nodes: o.nodes[:0], names: o.names, spans: o.spans}
	_, err := p.document()
	*o = Outline{Canonical: p.out, text: p.text, nodes: p.nodes, names: p.names[:0], spans: p.spans[:0]}
	if err != nil {
		o.Release()
		return nil, err
	}
	return o, nil
}

// Release ends the use of the outline, its nodes and their strings.
func (o *Outline) Release() {
	if o != nil && cap(o.Canonical) <= 1<<20 {
		o.text = ""
		outlines.Put(o)
	}
}

// note outlines the value at the cursor.
func (p *parser) note(depth int) error {
	p.peek()
	at := len(p.nodes)
	p.nodes = append(p.nodes, node{start: int32(p.at)})
	_, err := p.read(depth)
	p.nodes[at].end, p.nodes[at].after = int32(p.at), int32(len(p.nodes))
	return err
}

// Root is the document's one value.
func (o *Outline) Root() Node { return Node{o, &o.nodes[0], 0} }

// A Node is one value of an Outline.
type Node struct {
	outline *Outline
	*node
	index int32
}

// Raw is the value as it was written. Its first byte tells its type.
func (n Node) Raw() string { return n.outline.text[n.start:n.end] }

// Text is a string's content.
func (n Node) Text() string { return unquote(n.Raw()) }

// Name is the name of a member.
func (n Node) Name() string {
	if n.escaped {
		return unquote(n.outline.text[n.name-1 : n.nameEnd+1])
	}
	return n.outline.text[n.name:n.nameEnd]
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	p := parser{text: quoted}
	text, _ := p.string(true)
	return text
}

// Entries yields an object's members or an array's elements, with their positions.
func (n Node) Entries() iter.Seq2[int, Node] {
	return func(yield func(int, Node) bool) {
		nodes := n.outline.nodes
		for position, i := 0, n.index+1; i < n.after && yield(position, Node{n.outline, &nodes[i], i}); position++ {
			i = nodes[i].after
		}
	}
}

// Len counts the entries.
func (n Node) Len() (entries int) {
	for range n.Entries() {
		entries++
	}
	return entries
}

// Tree is the value as Parse gives it.
func (n Node) Tree() any { return n.Lazy().Tree() }

// Lazy is the value, to be parsed if anyone asks. It outlives the outline, but still points into the document.
func (n Node) Lazy() *Lazy { return &Lazy{raw: n.Raw()} }

// A Lazy is a checked value that is parsed at most once, and only if it is needed.
type Lazy struct {
	raw  string
	tree any
}

// Tree is the value as Parse gives it. It is not safe for concurrent use.
func (l *Lazy) Tree() any {
	if l.raw != "" {
		p := parser{text: strings.Clone(l.raw), build: true}
		l.tree, _ = p.document()
		l.raw = ""
	}
	return l.tree
}
