package config

import (
	"fmt"
	"slices"
)

// Page is a service that lives in the tabs of a web site.
type Page struct {
	Origins  []string `yaml:"origins"`
	Manifest string   `yaml:"manifest"` // without one, pin captures what a connected tab declares
}

func (p *Page) check(c *checker, at Key) {
	if len(p.Origins) == 0 {
		c.fail(at, "page needs the origins that it is served from", `Add origins: ["https://app.example"].`)
	}
	for i, origin := range p.Origins {
		p.Origins[i] = c.origin(origin, at.At("origins", i))
	}
}

// checkPages keeps each origin to one service, since the origin is all that a browser vouches for.
func (c *checker) checkPages() {
	for name, s := range c.file.Services {
		if s.Page == nil {
			continue
		}
		s.Assertion = true // its handlers pass it to their backend
		for i, origin := range s.Page.Origins {
			at := Key{"services", name, "page", "origins", i}
			if first := c.file.PageService(origin); first != name {
				c.fail(at, fmt.Sprintf("the service %s has this origin too", first), "Keep it in one.")
			} else if origin == c.file.Server.URL {
				c.fail(at, "this is Postern's own origin, where a page's scripts could steer approvals", "Serve the page and Postern from different origins.")
			}
		}
	}
}

// PageService returns the name of the page service that has an origin, or "".
func (f *File) PageService(origin string) (service string) {
	for name, s := range f.Services {
		if s.Page != nil && slices.Contains(s.Page.Origins, origin) && (service == "" || name < service) {
			service = name
		}
	}
	return service
}

// HasPages reports whether any service is a page.
func (f *File) HasPages() bool {
	for _, s := range f.Services {
		if s.Page != nil {
			return true
		}
	}
	return false
}
