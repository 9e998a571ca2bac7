package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/change"
	"github.com/postern/postern/internal/config"
)

func testCommand(app *app) *cobra.Command {
	return listing(&cobra.Command{
		Use:   "test FILE...",
		Short: "Check that the files decide a table of calls as expected, with no store and no service",
		Example: `  # calls.yaml
  defaults: {account: me, agent: coder}
  calls:
    - {checkpoint: shop/refund, input: {amount: 1200}, expect: denied, rule: finance/refund-cap}`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			paths, err := app.paths()
			if err != nil {
				return err
			}
			revision, err := admin.Check(paths)
			if err != nil {
				return err
			}
			var results []change.Result
			for _, file := range files {
				text, err := os.ReadFile(file)
				if err != nil {
					return err
				}
				table, err := config.ParseTable(file, text)
				if err != nil {
					return fmt.Errorf("the table cannot be used:\n%w", err)
				}
				results = append(results, change.Test(revision, paths.Own(revision.File), file, table)...)
			}
			return printResults(cmd, results)
		},
	})
}

func printResults(cmd *cobra.Command, results []change.Result) (err error) {
	asJSON := wantsJSON(cmd)
	failed := 0
	for _, r := range results {
		if !r.Passed {
			failed++
		}
		if asJSON {
			err = printJSON(cmd.OutOrStdout(), r)
		} else if !r.Passed {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), r)
		}
		if err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, admin.Count(len(results), "call"))
	}
	if !asJSON {
		operator(cmd).Say("%s decided as expected.", admin.Count(len(results), "call"))
	}
	return nil
}
