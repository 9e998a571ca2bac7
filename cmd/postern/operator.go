package main

import (
	"bufio"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
)

// asking gives a command the --yes flag that operator obeys.
func asking(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "ask nothing, and take yes for the answer")
	return cmd
}

var errNoTerminal = errors.New("there is no terminal to ask in, so nothing was changed; run this in one, or add --yes")

func inTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

var answers = bufio.NewReader(os.Stdin)

// operator is whoever runs the command.
func operator(cmd *cobra.Command) admin.Operator {
	o := admin.Operator{Name: home.Operator(), Out: cmd.OutOrStdout()}
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return o
	}
	o.Confirm = func(question string) error {
		if !inTerminal() {
			return errNoTerminal
		}
		cmd.PrintErr(question, " [y/N] ")
		answer := make(chan string, 1)
		go func() {
			line, _ := answers.ReadString('\n') // the end of input is a no
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-cmd.Context().Done():
			return errors.New("interrupted")
		case line := <-answer:
			if line != "y" && line != "yes" {
				return admin.ErrDeclined
			}
			return nil
		}
	}
	return o
}

// aside is the operator of a command whose standard output is one value alone.
func aside(cmd *cobra.Command) admin.Operator {
	o := operator(cmd)
	o.Out = cmd.ErrOrStderr()
	return o
}

func confirmForGood(cmd *cobra.Command, act string) error {
	if confirm := operator(cmd).Confirm; confirm != nil {
		return confirm(act + "? This cannot be undone.")
	}
	return nil
}
