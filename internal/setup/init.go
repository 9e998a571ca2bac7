// Package setup is `postern init`: from an MCP client's configuration to a gateway that works at once.
package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/setup/clientfile"
)

// Options are what init was told.
type Options struct {
	admin.Operator
	Home home.Options
	From string                   // a client's file; if empty, those that are found are offered
	Ask  func(what string) string // asks for a value without showing it; nil if nobody can be asked
}

// session is one run of init.
type session struct {
	Options
	home     *home.Home
	services []*service
	secrets  keeping
	filled   map[clientfile.Variable]string
}

// Init sets up an installation. Until the services have answered, it writes no configuration.
func Init(ctx context.Context, o Options) (err error) {
	paths, err := home.Locate(o.Home)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(paths.Config); err == nil {
		return fmt.Errorf("%s exists already, and init never overwrites it; edit it, move it away, or name another with --config", paths.Config)
	}
	s := &session{Options: o, filled: map[clientfile.Variable]string{}}
	files, err := s.chooseFiles()
	if err != nil {
		return err
	}
	o.Home.Create = true
	if s.home, err = home.Open(ctx, o.Home); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.home.Close()) }()
	if _, _, err := s.home.Authority.Active(ctx); err == nil && strings.Contains(paths.Store, "://") {
		return errors.New("this store already serves a configuration, which init would replace on every node; name another with --store")
	}
	kept, err := s.home.Secrets.All(ctx)
	if err != nil {
		return err
	}
	s.secrets = maps.Clone(kept)

	if len(files) == 0 {
		s.Say("There is nothing to import, so the configuration starts with an example in comments.")
		files = []*clientfile.File{{Client: clientfile.Other}}
	} else if err := s.importServers(ctx, files); err != nil {
		return err
	}
	if err := s.install(ctx, kept); err != nil {
		return err
	}
	for _, file := range files {
		if err := s.connect(ctx, file); err != nil {
			return err
		}
	}
	s.Say(groundRules, paths.Dir())
	if err := s.enrol(ctx); err != nil {
		return err
	}
	command := "postern serve"
	if o.Home.Config != "" {
		command += " --config " + scalar(paths.Config)
	}
	if o.Home.Store != "" {
		command += ", with the same --store"
	}
	s.Say("\nNow run: %s", command)
	return nil
}
