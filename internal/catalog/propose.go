package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/schema"
)

var (
	pathName = regexp.MustCompile(`(^|[_-])(?i:(file_?)?path|dir|directory|cwd)s?$|[a-z](Path|Dir|Directory)s?$`)
	// These name a file only in a service that works on files.
	vagueName = regexp.MustCompile(`^(source|destination|src|dst|dest|files?|folder|file_?name|fileName)$`)
	// These are paths, but not of files.
	otherPath = regexp.MustCompile(`(?i)^(json|x|url|api|key|field)[_-]?paths?$`)
)

// ProposeResources suggests templates for the path and URL arguments of a
// checkpoint, for an operator to accept. Pinning never applies them: a path
// template changes what is sent. Paths are left out unless files is set, which
// suits a local service that was given folders to work in.
func ProposeResources(service string, p Published, files bool) Templates {
	shape, err := (&Checkpoint{Definition: p.Definition, Settings: Effective(Settings{}, Settings{})}).Shape()
	if err != nil {
		return nil
	}
	var templates Templates
	var walk func(object schema.Shape, above string)
	walk = func(object schema.Shape, above string) {
		for _, name := range object.Members() {
			if strings.ContainsAny(name, "./:{}*") { // a template cannot name it
				continue
			}
			member := object.Member(name).Elements()
			switch {
			case !slices.Contains(member.Types(), "string"):
				if strings.Count(above, ".") < 2 {
					walk(member, above+name+".")
				}
			case resource.NamesURL(name) && !strings.Contains(strings.ToLower(name), "uri"): // many URIs have no host
				templates = append(templates, service+"/{"+above+name+":host}")
			case files && (pathName.MatchString(name) || vagueName.MatchString(name)) && !otherPath.MatchString(name):
				templates = append(templates, service+"/{"+above+name+":path}")
			}
		}
	}
	walk(shape, "")
	return templates
}
