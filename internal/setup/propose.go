package setup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/payload"
)

// hostsRoot is where the resources of URL arguments lie. No service may take this name.
const hostsRoot = "hosts"

var (
	argumentName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	pathName     = regexp.MustCompile(`(^|_)((file|dir)?paths?|dirs?|director(y|ies)|folders?|cwd)$`)
	// These are paths only where a service is known to serve folders.
	maybePathName = regexp.MustCompile(`^(source|destination|src|dest|dst|files?|file_?names?)$`)
	// "Path" has other meanings, and beside a repository or a bucket it names a place in that.
	otherPathName = regexp.MustCompile(`(^|_)(json|x|url|api|key|field|property|node|element|name|import|module|remote)_paths?$`)
	containerName = regexp.MustCompile(`^(owner|repo|repository|repo_?path|project_?id|bucket|vault|container|pod|host|method)(_?name)?$`)
	// A tool that runs something is not confined by the path that it starts from.
	runsName   = regexp.MustCompile(`(^|_)(run|exec|execute|eval|shell|bash|terminal|process|commands?|cmd|script|code|args|sql|cwd|install|build|test|push|upload|send|deploy|publish)(_|$)`)
	writesName = regexp.MustCompile(`(^|_)(write|edit|create|move|rename|copy|delete|remove|append|insert|replace|patch|save|update|modify|mkdir)(_|$)`)
	urlName    = regexp.MustCompile(`(^|_)urls?$`)
)

// templates proposes resource templates for a tool's path and URL arguments. Paths are only known to be this machine's
// if the service is local. A template makes a path absolute, so one that is meant relative to something else gets none.
func templates(service string, definition []byte, local, served bool) (paths, urls []string) {
	return templatesBelow(service, "", payload.Get(definition, "inputSchema", "properties"), local, served)
}

func templatesBelow(service, above string, properties []byte, local, served bool) (paths, urls []string) {
	var containers []string
	for name := range payload.Members(properties) {
		if word := strings.ToLower(config.Words(string(name))); containerName.MatchString(word) {
			containers = append(containers, word)
		}
	}
	for name, schema := range payload.Members(properties) {
		if !argumentName.Match(name) {
			continue
		}
		if !holdsText(schema) {
			for _, inner := range [][]byte{payload.Get(schema, "properties"), payload.Get(schema, "items", "properties")} {
				if inner != nil && len(containers) == 0 {
					p, u := templatesBelow(service, above+string(name)+".", inner, local, served)
					paths, urls = append(paths, p...), append(urls, u...)
				}
			}
			continue
		}
		word := strings.ToLower(config.Words(string(name)))
		about := strings.ToLower(string(payload.Get(schema, "description")))
		relative := strings.Contains(about, "relative") && !strings.Contains(about, "absolute") ||
			len(containers) > 0 && !slices.Contains(containers, word)
		isPath := pathName.MatchString(word) && !otherPathName.MatchString(word) || served && maybePathName.MatchString(word)
		switch {
		case urlName.MatchString(word), word == "uri" && string(payload.Get(schema, "format")) == `"uri"`:
			urls = append(urls, hostsRoot+"/{"+above+string(name)+":host}")
		case local && isPath && !relative:
			paths = append(paths, service+"/{"+above+string(name)+":path}")
		}
	}
	return paths, urls
}

// holdsText reports whether a schema is that of a string or a list of strings, optional or not.
func holdsText(schema []byte) bool {
	kind := string(payload.Get(schema, "type"))
	if strings.Contains(kind, `"array"`) {
		return strings.Contains(string(payload.Get(schema, "items", "type")), `"string"`)
	}
	for option := range payload.Elements(payload.Get(schema, "anyOf")) {
		if holdsText(option) {
			return true
		}
	}
	return strings.Contains(kind, `"string"`) && payload.Get(schema, "enum") == nil
}

// onlyWrites reports whether a tool, going by its names, changes files and does nothing else.
func onlyWrites(p catalog.Published) bool {
	for name, schema := range payload.Members(payload.Get(p.Definition, "inputSchema", "properties")) {
		if holdsText(schema) && runsName.MatchString(strings.ToLower(config.Words(string(name)))) {
			return false
		}
	}
	name := strings.ToLower(config.Words(p.Name))
	return writesName.MatchString(name) && !runsName.MatchString(name) && string(payload.Get(p.Definition, "annotations", "openWorldHint")) != "true"
}
