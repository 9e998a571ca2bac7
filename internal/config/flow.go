package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

func (c *checker) class(class catalog.Class, at Key) {
	if class != "" && !slices.Contains(catalog.Classes, string(class)) {
		c.fail(at, fmt.Sprintf("%q is not a class", class), spelling.Choose(string(class), catalog.Classes))
	}
}

// flow checks the form of a checkpoint's classes and marks.
func (c *checker) flow(f catalog.Flow, at Key) {
	c.class(f.Class, at.At("class"))
	for name, class := range f.Classes {
		if c.class(class, at.At("classes", name)); strings.ContainsAny(name, ".*") {
			c.fail(at.At("classes", name), fmt.Sprintf("%q is not the name of one field", name), "Write its own name alone. That matches at any depth.")
		}
	}
	for name, mark := range f.Marks() {
		on, except := mark.Selectors()
		for _, text := range append(on, except...) {
			if _, err := resource.ParseSelector(text); err != nil {
				c.fail(at.At(name), err.Error(), `Write true, false, or selectors such as "hosts/**".`)
			}
		}
	}
}

func (s *Service) checkFlow(c *checker, at Key) {
	c.class(s.Class, at.At("class"))
	c.class(s.Receives, at.At("receives"))
	for i, id := range s.Trusted {
		if strings.ContainsAny(id, "*{") {
			c.fail(at.At("trusted", i), "only exact destinations can be trusted", `Write each resource in full, as "hosts/docs.python.org".`)
		}
	}
}

func (f *File) boundaries() map[string]policy.Boundary {
	all := map[string]policy.Boundary{}
	for name, s := range f.Services {
		all[name] = s.Boundary
	}
	return all
}
