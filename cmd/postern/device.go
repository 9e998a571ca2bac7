package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
)

func deviceCommand(app *app) *cobra.Command {
	key := &cobra.Command{
		Use:   "key FILE",
		Short: "On the device: make a key, unless the file exists, and print its thumbprint",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := dpop.Create(args[0])
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), key.Thumbprint)
			}
			return err
		},
	}
	var device identity.Device
	add := &cobra.Command{
		Use:   "add NAME --account ACCOUNT --thumbprint THUMBPRINT",
		Short: "Register a device's key",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			revision, err := h.Serving(cmd.Context())
			if err != nil {
				return err
			}
			if device.Name = args[0]; revision.Account(device.Account) == nil {
				return fmt.Errorf("there is no active account %q; give one from `postern account list` with --account", device.Account)
			}
			return h.Identity.AddDevice(cmd.Context(), device, home.Operator())
		}),
	}
	add.Flags().StringVar(&device.Account, "account", "", "whose device it is")
	add.Flags().StringVar(&device.Thumbprint, "thumbprint", "", "what postern device key printed on the device")
	remove := &cobra.Command{
		Use:   "remove NAME",
		Short: "Forget a device, and revoke the tokens that are bound to it",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			return h.Identity.RemoveDevice(cmd.Context(), "", args[0], home.Operator())
		}),
	}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the devices",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			devices, err := h.Identity.Devices(cmd.Context(), "")
			if err != nil {
				return err
			}
			return printList(cmd, devices, "DEVICE\tACCOUNT\tADDED\tTHUMBPRINT", func(d identity.Device) []string {
				return []string{d.Name, d.Account, localTime(d.Created), d.Thumbprint}
			})
		}),
	}
	return group("device", "Register the keys to which tokens can be bound", key, add, remove, listing(list))
}
