package main

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/dev"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/web"
)

func devCommand(*app) *cobra.Command {
	var options dev.Options
	cmd := &cobra.Command{
		Use:     "dev ORIGIN...",
		Short:   "Serve a page that you are writing, from a throwaway store, and pin it again as it changes",
		Example: "  postern dev http://localhost:3000 --manifest manifest.json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, origins []string) error {
			options.Origins, options.Out = origins, cmd.OutOrStdout()
			options.Log = warnings(cmd)
			return dev.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.Listen, "listen", server.DefaultListen, "the loopback address to serve on")
	cmd.Flags().StringVar(&options.Service, "service", "page", "the service's name, which is the audience of its assertions")
	cmd.Flags().StringVar(&options.Manifest, "manifest", "", "write what the page declares to this file")
	return cmd
}

func tagCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "tag [URL]",
		Short: "Print the script tag, with its integrity hash, that adds the browser library from the Postern at URL",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			address := append(args, "http://"+server.DefaultListen)[0]
			if u, err := url.Parse(address); err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" || u.Scheme != "http" && u.Scheme != "https" {
				return fmt.Errorf("%q is not Postern's origin; write it as https://postern.example", address)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), web.Tag(address))
			return err
		},
	}
}
