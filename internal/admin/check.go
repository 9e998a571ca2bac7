package admin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
)

// Check compiles the files and finds all that is wrong with them. It needs no store, and starts no service.
func Check(paths home.Paths) (*config.Revision, error) {
	source, err := paths.Source()
	if err != nil {
		return nil, err
	}
	revision, err := config.Compile(source)
	problems, _ := errors.AsType[config.Problems](err)
	if err == nil {
		problems = append(schemaProblems(revision), folderProblems(paths, revision.File)...)
		if len(problems) == 0 {
			revision.Warnings = revision.Warnings.In(paths.Config, paths.Lock)
			return revision, nil
		}
		problems = append(problems, revision.Warnings...)
	} else if file, err := config.Parse(source.Config); err == nil {
		problems = append(problems, folderProblems(paths, file)...)
	}
	slices.SortStableFunc(problems, func(a, b config.Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return nil, fmt.Errorf("the configuration cannot be used:\n%w", problems.In(paths.Config, paths.Lock))
}

// Report is Check for a person.
func Report(paths home.Paths, o Operator) error {
	revision, err := Check(paths)
	if err != nil {
		return err
	}
	warn(revision, o)
	o.Say("%s is valid: %s, %s pinned, %s.", paths.Config, Count(len(revision.Services), "service"),
		Count(len(revision.Catalog.All()), "checkpoint"), Count(len(revision.Warnings), "warning"))
	return nil
}

func warn(revision *config.Revision, o Operator) {
	for _, warning := range revision.Warnings {
		_, _ = fmt.Fprintln(o.Out, warning)
	}
}

// schemaProblems compiles the schemas now, which serving leaves until each one's first call.
func schemaProblems(revision *config.Revision) (problems config.Problems) {
	for _, c := range revision.Catalog.All() {
		if err := c.Compile(); err != nil {
			problems = append(problems, revision.Problem(config.Key{"services", c.Service, "checkpoints", c.Name},
				fmt.Sprintf("%s cannot be used: %v", c.Ref(), err), "Run `postern pin` to make a new version."))
		}
	}
	return problems
}

func folderProblems(paths home.Paths, file *config.File) (problems config.Problems) {
	own := paths.Own(file)
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		service := file.Services[name]
		inspect := func(arg, dir string, at ...any) {
			if err := Exposes(own, os.ExpandEnv(arg), dir); err != nil {
				problems = append(problems, file.Problem(append(config.Key{"services", name}, at...), err.Error(), OwnFilesRemedy))
			}
		}
		inspect(service.Base, "", "base")
		if service.MCP == nil {
			continue
		}
		dir := Folder(os.ExpandEnv(service.MCP.Dir), paths.Dir())
		if takesPaths(service) { // a call that leaves its path out acts there, and names no file for the baseline to deny
			inspect(dir, "", "mcp", "dir")
		}
		for i, arg := range service.MCP.Args {
			inspect(arg, dir, "mcp", "args", i)
		}
	}
	return problems
}

func takesPaths(service *config.Service) bool {
	for _, settings := range service.Checkpoints {
		if slices.ContainsFunc(settings.Resource, func(template string) bool { return strings.HasSuffix(template, ":path}") }) {
			return true
		}
	}
	return false
}
