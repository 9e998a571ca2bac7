package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/setup/clientfile"
)

// chooseFiles reads the file that was named, or offers those that it finds.
func (s *session) chooseFiles() ([]*clientfile.File, error) {
	if s.From != "" {
		file, err := clientfile.Read(s.From)
		return []*clientfile.File{file}, err
	}
	var chosen []*clientfile.File
	var seen []string
	user := clientfile.UserFiles()
	for i, path := range slices.Concat(user, clientfile.ProjectFiles()) {
		file, err := clientfile.Read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, clientfile.ErrNoServers) {
			s.Say("Passing over %s", err)
		}
		if err != nil || len(file.Servers) == 0 || slices.Contains(seen, file.Path) {
			continue
		}
		seen = append(seen, file.Path)
		s.Say("Found %s of %s in %s", admin.Count(len(file.Servers), "server"), file.Client, file.Path)
		// Importing runs the file's commands, and a project's file may have come with someone else's repository.
		if i >= len(user) && s.Confirm == nil {
			s.Say("  It belongs to a project, so --yes imports it only if --from names it.")
			continue
		}
		if yes, err := s.Agrees("Import them?"); err != nil {
			return nil, err
		} else if yes {
			chosen = append(chosen, file)
		}
	}
	return chosen, nil
}

// collect makes a service of each server, once however many files name it.
func (s *session) collect(files []*clientfile.File) {
	for _, file := range files {
		for _, skipped := range file.Skipped {
			s.Say("Skipping %s: %s.", skipped.Name, skipped.Reason)
		}
		for _, entry := range file.Servers {
			server, err := entry.Resolve(s.fill)
			if err != nil {
				s.Say("Skipping %s: %s.", entry.Name, err)
				continue
			}
			carryNetworkSettings(server)
			// Postern would start it in a folder of its own, where "." means something else.
			if server.Command != "" && server.Dir == "" && slices.ContainsFunc(append([]string{server.Command}, server.Args...), isRelative) {
				server.Dir, _ = os.Getwd()
			}
			if !slices.ContainsFunc(s.services, func(other *service) bool { return other.Same(server) }) {
				s.services = append(s.services, &service{Server: server, name: s.freeName(server.Name), origin: file})
			}
		}
	}
}

func isRelative(arg string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(arg), "/")
	return first == "." || first == ".."
}

// fill says what stands for one of the client's variables: its value, or a reference if that is secret or unknown.
func (s *session) fill(v clientfile.Variable) string {
	if filled, ok := s.filled[v]; ok {
		return filled
	}
	value := v.Value
	if !v.Known && s.Ask != nil {
		value = s.Ask(cmp.Or(v.Description, v.Name))
	}
	switch {
	case !v.Known && value == "":
		value = "${" + secretName(v.Name) + "}"
	case v.Password || isSecret(v.Name, value):
		value = s.secrets.keep(v.Name, value)
	}
	s.filled[v] = value
	return value
}

// freeName makes a short, plain name, since it goes before the name of every tool.
func (s *session) freeName(name string) string {
	name = strings.TrimRight(name, "/")
	name = name[strings.LastIndex(name, "/")+1:]
	name = strings.Map(func(r rune) rune {
		if r >= 0x300 && r < 0x370 { // accents, which decomposing has set apart
			return -1
		}
		return r
	}, norm.NFKD.String(name))
	name = strings.Trim(strings.ToLower(nonWord.ReplaceAllString(name, "-")), "-")
	if name == "" || name[0] <= '9' || name == hostsRoot || name == "postern" {
		name = "server-" + name
	}
	name = strings.TrimRight(name[:min(len(name), 24)], "-")
	free := name
	for n := 2; slices.ContainsFunc(s.services, func(other *service) bool { return other.name == free }); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

// importServers learns what each server publishes, and proposes its settings.
func (s *session) importServers(ctx context.Context, files []*clientfile.File) error {
	s.collect(files)
	if len(s.services) == 0 {
		return errors.New("no server is left to import, so nothing was written")
	}
	s.Say("\nImporting:")
	for _, service := range s.services {
		s.secrets.move(service.name, &service.Server)
		s.Say("  %s: %s", service.name, strings.Join(append([]string{service.Command + service.URL}, service.Args...), " "))
	}
	if s.Confirm != nil {
		if err := s.Confirm("Start these servers to read their tools?"); err != nil {
			return err
		}
	}
	if err := s.discover(ctx); err != nil {
		return err
	}
	for _, service := range s.services {
		if service.failure == nil {
			service.propose()
			service.proposeMarks()
			if err := s.offerFetch(service); err != nil {
				return err
			}
			if err := s.offerWrites(service); err != nil {
				return err
			}
		}
	}
	return nil
}
