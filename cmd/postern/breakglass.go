package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/store"
)

func breakGlassCommand(app *app) *cobra.Command {
	list := listing(&cobra.Command{
		Use:   "list",
		Short: "List the requests for break-glass, newest first",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			openings, err := h.Evidence.Openings(cmd.Context())
			if err != nil {
				return err
			}
			return printOpenings(cmd, openings)
		}),
	})
	end := &cobra.Command{
		Use:   "close ID",
		Short: "Reject a request, or close an open one; no call is admitted under it once this returns",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			return h.Store.Write(cmd.Context(), func(tx *store.Tx) error {
				o, err := h.Evidence.Opening(cmd.Context(), tx.Reader(), args[0])
				if o == nil {
					return cmp.Or(err, fmt.Errorf("there is no break-glass %q; `postern break-glass list` shows their ids", args[0]))
				}
				return evidence.CloseOpening(tx, o, home.Operator())
			})
		}),
	}
	return group("break-glass", "List and close break-glass; only people in the console can open or review it", list, end)
}

type opening struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Status     string    `json:"status"`
	Account    string    `json:"account"`
	Agent      string    `json:"agent"`
	Delegation string    `json:"delegation"`
	Reason     string    `json:"reason"`
	ApprovedBy []string  `json:"approved_by"`
	Requested  time.Time `json:"requested"`
	Opened     time.Time `json:"opened,omitzero"`
	Ends       time.Time `json:"ends"`
	EndedAs    string    `json:"ended_as,omitempty"`
	ReviewedBy string    `json:"reviewed_by,omitempty"`
	Review     string    `json:"review,omitempty"`
}

func printOpenings(cmd *cobra.Command, all []*evidence.Opening) error {
	rows := make([]opening, len(all))
	for i, o := range all {
		row := opening{
			ID: o.ID, Name: o.Name, Status: o.Status(), Account: o.Account, Agent: o.Agent, Delegation: o.Delegation,
			Reason: o.Why, Requested: o.Created, Opened: o.Opened, Ends: o.Expires,
		}
		for _, vote := range o.Votes[1:] { // the first is the requester's
			row.ApprovedBy = append(row.ApprovedBy, vote.Account)
		}
		if !o.State.Open() {
			row.Ends, row.EndedAs = o.Ended, cmp.Or(o.Reason, string(o.State))
		}
		if o.Review != nil {
			row.ReviewedBy, row.Review = o.Review.Account, o.Review.Note
		}
		rows[i] = row
	}
	return printList(cmd, rows, "ID\tNAME\tSTATUS\tWHO\tENDS\tREASON", func(o opening) []string {
		return []string{o.ID, o.Name, o.Status, o.Account + "/" + o.Agent, localTime(o.Ends), o.Reason}
	})
}
