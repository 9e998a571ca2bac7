package setup

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/runner"
	"github.com/postern/postern/internal/setup/clientfile"
	"github.com/postern/postern/internal/target"
)

// service is a client's server on its way into postern.yaml.
type service struct {
	clientfile.Server
	name     string
	origin   *clientfile.File
	failure  error // why it is left out
	offer    target.Offer
	folders  []string // that it serves
	tools    []tool
	marks    marks    // of all its tools together
	trusted  []string // hosts
	entitled []string // selectors; none for all
	pathless []string // checkpoints that no selector of a folder could admit
}

type tool struct {
	name        string
	resources   []string
	takesPaths  bool
	writesFiles bool
	confined    bool // high risk, but it does nothing but write to paths inside the served folders
	lowered     bool // to medium risk
	fetches     bool // it only gets pages, and does not say so
	browses     bool // it says that it only reads, and takes any URL
	reads       bool // the user agrees
	marks
}

// After these a folder holds the server's own code or cache, and is not one that it serves.
var codeFlags = []string{"--directory", "--project", "--prefix", "--from", "--with", "--with-editable", "--package", "--cache-dir", "--cwd"}

func (s *service) servedFolders() (folders []string) {
	program := runner.Program(unwrap(s.Server).Command)
	if program == "docker" || program == "podman" { // paths mean something else inside a container
		return nil
	}
	runner := slices.Contains([]string{"uv", "uvx", "npx", "npm", "pnpm", "bun", "poetry", "dotnet"}, program)
	for i, arg := range s.Args {
		flag, _, _ := strings.Cut(arg, "=")
		isCode := runner && (slices.Contains(codeFlags, flag) || i > 0 && slices.Contains(codeFlags, s.Args[i-1])) || program == "node" && i == 0
		// A bare word such as "build" is more likely a subcommand than the folder of that name.
		isWord := !strings.ContainsAny(arg, `/\.~`) && i < len(s.Args)-1
		if folder := admin.Folder(arg, s.Dir); folder != "" && !isCode && !isWord && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// propose gives each tool its templates, and entitles the served folders and no more.
func (s *service) propose() {
	folders, takesURLs := s.servedFolders(), false
	var pathless, schemes []string
	seen := map[string]bool{}
	for _, published := range s.offer.Checkpoints {
		if published.Kind == catalog.Resource { // a file: URI is held to the folders, as a path is
			if scheme, _, ok := strings.Cut(strings.ToLower(strings.TrimPrefix(published.Name, "resource:")), ":"); ok && scheme != "file" {
				schemes = append(schemes, s.name+"/"+resource.Escape(scheme)+":/**")
			}
			continue
		}
		paths, urls := templates(s.name, published.Definition, s.Command != "", len(folders) > 0)
		// A name with a star would be read as a pattern, and a name may be published twice.
		if strings.Contains(published.Name, "*") || seen[published.Name] {
			continue
		}
		if seen[published.Name] = true; len(paths)+len(urls) == 0 {
			pathless = append(pathless, s.name+"/"+published.Name)
			continue
		}
		proposed := catalog.Propose(published)
		t := tool{name: published.Name, resources: append(paths, urls...), takesPaths: len(paths) > 0}
		t.writesFiles = t.takesPaths && proposed.Effect != catalog.Read
		t.confined = t.writesFiles && len(folders) > 0 && len(urls) == 0 && proposed.Risk == catalog.High && onlyWrites(published)
		s.tools, takesURLs = append(s.tools, t), takesURLs || len(urls) > 0
	}
	if !s.takesPaths() || len(folders) == 0 {
		return
	}
	s.folders = folders
	s.pathless = pathless
	for _, folder := range folders {
		real, _ := filepath.EvalSymlinks(folder) // a path must be allowed with its links resolved too
		for _, spelling := range []string{folder, real} {
			if selector := resource.FileID(s.name, spelling) + "/**"; spelling != "" && !slices.Contains(s.entitled, selector) {
				s.entitled = append(s.entitled, selector)
			}
		}
	}
	s.entitled = append(s.entitled, slices.Compact(slices.Sorted(slices.Values(schemes)))...)
	if takesURLs {
		s.entitled = append(s.entitled, hostsRoot+"/**")
	}
}

func (s *service) takesPaths() bool {
	return slices.ContainsFunc(s.tools, func(t tool) bool { return t.takesPaths })
}

// offerWrites spares the user a confirmation for each saved file, which would soon be switched off altogether.
func (s *session) offerWrites(service *service) error {
	var names []string
	for _, t := range service.tools {
		if t.confined {
			names = append(names, t.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	s.Say("\n%s can write inside %s (%s).", service.name, strings.Join(service.folders, ", "), strings.Join(names, ", "))
	s.Say("As medium risk these writes run without asking, except to .git, .env* and client configuration.")
	yes, err := s.Agrees("Treat them as medium risk?")
	for i, t := range service.tools {
		service.tools[i].lowered = yes && t.confined
	}
	return err
}
