// Postern is a gateway between AI agents and what they act on.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	app := new(app)
	err := rootCommand(app).ExecuteContext(ctx)
	if closing := app.close(); err == nil {
		err = closing
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "postern:", visibleLines(err.Error()))
		os.Exit(1)
	}
}

func rootCommand(app *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "postern",
		Short:         "A gateway between AI agents and what they act on",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.StringVar(&app.options.Config, "config", "", "the postern.yaml to use (default: $POSTERN_CONFIG, or in your configuration folder)")
	flags.StringVar(&app.options.Store, "store", "", "an SQLite file or a postgres:// URL (default: $POSTERN_STORE, or beside the configuration)")
	root.AddCommand(
		accountCommand(app),
		alertCommand(app),
		applyCommand(app),
		assertionCommand(app),
		auditCommand(app),
		backupCommand(app),
		breakGlassCommand(app),
		checkCommand(app),
		commandCommand(app),
		connectCommand(app),
		demoCommand(app),
		deviceCommand(app),
		devCommand(app),
		diffCommand(app),
		doctorCommand(app),
		explainCommand(app),
		initCommand(app),
		keyCommand(app),
		narrowCommand(app),
		pauseCommand(app),
		pinCommand(app),
		publisherCommand(app),
		restoreCommand(app),
		resumeCommand(app),
		revisionCommand(app),
		revokeCommand(app),
		rollbackCommand(app),
		schemaCommand(),
		secretCommand(app),
		serveCommand(app),
		serviceCommand(app),
		suggestCommand(app),
		tagCommand(app),
		testCommand(app),
		tokenCommand(app),
	)
	app.complete(root)
	tellUsage(root)
	return root
}

// tellUsage has every command below parent say what it takes when it is given the wrong arguments.
func tellUsage(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if check := cmd.Args; check != nil && !cmd.HasSubCommands() {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err != nil {
					return fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())
				}
				return nil
			}
		}
		tellUsage(cmd)
	}
}

func version() string {
	build, _ := debug.ReadBuildInfo() // present in every build of a module
	return build.Main.Version + ", built with " + build.GoVersion
}
