package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/server"
)

func serveCommand(app *app) *cobra.Command {
	var (
		options server.Options
		drain   = duration(30 * time.Second)
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the active revision",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			ctx := cmd.Context()
			if err := chooseRevision(cmd, h); err != nil {
				return err
			}
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			s, err := server.Start(ctx, h, options)
			if err != nil {
				return err
			}
			cmd.PrintErrln("listening on", s.URL())
			select {
			case <-ctx.Done():
			case err = <-s.Failed():
			}
			return errors.Join(err, s.Shutdown(time.Duration(drain)))
		}),
	}
	cmd.Flags().StringVar(&options.Listen, "listen", server.DefaultListen, "the address to serve on")
	cmd.Flags().StringVar(&options.Metrics, "metrics", "", "also serve Prometheus metrics, on this address")
	cmd.Flags().Var(&drain, "drain", "how long running calls get to finish when Postern is told to stop")
	return cmd
}

// chooseRevision applies the files to an empty store. Otherwise a changed file
// takes effect only if a person says so: an agent might have written it.
func chooseRevision(cmd *cobra.Command, h *home.Home) error {
	ctx := cmd.Context()
	number, active, err := h.Authority.Active(ctx)
	if errors.Is(err, authority.ErrNoRevision) {
		revision, err := admin.Check(h.Paths)
		if err == nil {
			_, err = h.Authority.ApplyFirst(ctx, revision, home.Operator())
		}
		return err
	}
	if files, unread := h.Source(); err != nil || unread != nil || files.Equal(active) {
		return err // a node of a cluster needs no files
	}
	if inTerminal() {
		cmd.PrintErrf("The files differ from the active revision, number %d.\n", number)
		if err = admin.Apply(ctx, h, operator(cmd)); err == nil || ctx.Err() != nil {
			return err
		}
		cmd.PrintErrln(visibleLines(err.Error()))
	}
	cmd.PrintErrf("The files differ from the active revision. Serving revision %d; run `postern apply` to change that.\n", number)
	return nil
}
