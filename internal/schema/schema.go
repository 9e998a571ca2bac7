// Package schema checks input against a JSON Schema, within bounds of time and
// memory that hold for hostile input, and with errors that quote none of it.
package schema

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern/postern/internal/payload"
)

// timeLimit bounds one match of a pattern, and the whole of one validation.
const timeLimit = time.Second

var errTooSlow = errors.New("the input took too long to check against the schema; send less, or simpler, input")

// A Schema is compiled, and safe for concurrent use.
type Schema struct {
	document any
	shape    Shape
	// The library's callbacks cannot tell one call from another, so each call takes
	// a validator that has a deadline of its own. One survives garbage collection.
	idle  atomic.Pointer[validator]
	spare sync.Pool
}

// Compile reads a schema in 2020-12, or in the earlier draft that its $schema names.
// It never loads another document.
func Compile(raw []byte) (*Schema, error) {
	outline, err := payload.Read(nil, raw)
	if err != nil {
		return nil, err
	}
	defer outline.Release()
	if Shape(nil).check(outline.Root()) != nil {
		return nil, errors.New("it " + hugeNumber)
	}
	document := outline.Root().Tree()
	v, err := newValidator(document)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), location, "")), " "))
	}
	s := &Schema{document: document, shape: shapeOf(v.root.schema)}
	s.idle.Store(v)
	return s, nil
}

// Shape tells what the schema declares.
func (s *Schema) Shape() Shape { return s.shape }

// Validate checks a value. Beyond what the schema says, it refuses
// a member that differs from a declared one only by case, and numbers of absurd size.
func (s *Schema) Validate(value payload.Node) (err error) {
	if p := s.shape.check(value); p != nil {
		return p.error(s.shape)
	}
	v := s.idle.Swap(nil)
	if v == nil {
		if v, _ = s.spare.Get().(*validator); v == nil {
			if v, err = newValidator(s.document); err != nil {
				return err
			}
		}
	}
	defer func() {
		// A timeout unwinds the library. As a mismatch, "not" would turn it into a pass.
		if cause := recover(); cause != nil {
			if _, expired := cause.(timeout); !expired {
				panic(cause)
			}
			err = errTooSlow
		}
		if !s.idle.CompareAndSwap(nil, v) {
			s.spare.Put(v)
		}
	}()
	v.steps, v.deadline = 0, time.Time{}
	if p := v.check(v.root, value, 0); p != nil {
		return p.error(s.shape)
	}
	return nil
}

const location = "postern:///input"

type validator struct {
	root     *rule
	steps    int
	deadline time.Time
}

type timeout struct{}

func newValidator(document any) (*validator, error) {
	v := &validator{}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	c.UseRegexpEngine(v.compilePattern)
	if err := c.AddResource(location, document); err != nil {
		return nil, err
	}
	root, err := c.Compile(location)
	if err != nil {
		return nil, err
	}
	v.root = v.rules(root)
	return v, nil
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema must not refer to another file or address")
}

// step counts work, and looks at the clock too seldom for small calls to pay for it.
func (v *validator) step() {
	if v.steps++; v.steps%1024 == 0 {
		v.watchClock()
	}
}

func (v *validator) watchClock() {
	if v.deadline.IsZero() {
		v.deadline = time.Now().Add(timeLimit)
	} else if time.Until(v.deadline) < 0 {
		panic(timeout{})
	}
}

type pattern struct {
	*regexp2.Regexp
	validator *validator
}

func (v *validator) compilePattern(text string) (jsonschema.Regexp, error) {
	if len(text) > 16<<10 { // "format": "regex" brings patterns from the input here
		return nil, errors.New("a pattern is longer than 16 KiB")
	}
	re, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil { // patterns written without the "u" flag, such as [\w-.]
		re, err = regexp2.Compile(text, regexp2.ECMAScript)
	}
	if err != nil {
		return nil, fmt.Errorf("not an ECMAScript pattern: %w", err)
	}
	re.MatchTimeout = timeLimit
	return pattern{re, v}, nil
}

func (p pattern) MatchString(s string) bool {
	p.validator.watchClock()
	matched, err := p.Regexp.MatchString(s)
	if err != nil {
		panic(timeout{})
	}
	return matched
}
