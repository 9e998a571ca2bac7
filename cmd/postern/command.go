package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/home"
)

func commandCommand(app *app) *cobra.Command {
	return group("command", "See what became of calls, and settle those whose outcome is unknown",
		commandListCommand(app), commandStatusCommand(app), commandSettleCommand(app))
}

func commandListCommand(app *app) *cobra.Command {
	var (
		status command.Status
		limit  int
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the stored commands, newest first",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			if status != "" && !slices.Contains(command.Statuses(), status) {
				return fmt.Errorf("--status must be one of %v", command.Statuses())
			}
			if limit < 1 {
				return errors.New("--limit is a number of commands, from 1 up")
			}
			commands, err := h.Commands.List(cmd.Context(), status, limit)
			if err != nil {
				return err
			}
			if len(commands) == limit {
				cmd.PrintErrf("These are the newest %d; raise --limit for more.\n", limit)
			}
			return printCommands(cmd, commands...)
		}),
	}
	cmd.Flags().StringVar((*string)(&status), "status", "", "only commands with this status, such as indeterminate")
	cmd.Flags().IntVar(&limit, "limit", 1000, "how many at most")
	return listing(cmd)
}

func commandStatusCommand(app *app) *cobra.Command {
	var account, agent, key string
	cmd := &cobra.Command{
		Use:   "status (COMMAND | --account ACCOUNT --agent NAME --key KEY)",
		Short: "Show a command's status; a key that no call has used is closed for good",
		Args:  cobra.MaximumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) (err error) {
			var c *command.Command
			switch {
			case (len(args) == 1) == (key != ""):
				return errors.New("name a command, or a request key with --account, --agent and --key")
			case key != "":
				c, err = h.Recover(cmd.Context(), account, agent, key, home.Operator())
			default:
				c, err = h.Commands.Get(cmd.Context(), args[0])
			}
			if err != nil {
				return err
			}
			if c == nil {
				return fmt.Errorf("no stored command is named %q; `postern audit list --command` also finds plain reads and older calls", args[0])
			}
			return printCommands(cmd, c)
		}),
	}
	cmd.Flags().StringVar(&account, "account", "", "the account that the key belongs to")
	cmd.Flags().StringVar(&agent, "agent", "", "the agent that the key belongs to")
	cmd.Flags().StringVar(&key, "key", "", "the request key")
	cmd.MarkFlagsRequiredTogether("account", "agent", "key")
	return listing(cmd)
}

func commandSettleCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "settle COMMAND (succeeded | failed)",
		Short: "Record what you found out about an indeterminate command",
		Args:  cobra.ExactArgs(2),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			if err := h.Commands.Settle(cmd.Context(), args[0], command.Status(args[1]), home.Operator()); err != nil {
				return err
			}
			cmd.PrintErrf("Settled %s as %s.\n", args[0], args[1])
			return nil
		}),
	}
}

func printCommands(cmd *cobra.Command, commands ...*command.Command) error {
	return printList(cmd, commands, "COMMAND\tSTATUS\tCODE\tCHECKPOINT\tACCOUNT\tAGENT\tCHANGED", func(c *command.Command) []string {
		return []string{c.ID, string(c.Status), c.Code, c.Checkpoint, c.Account, c.Agent, localTime(c.Changed)}
	})
}
