package console

import (
	"net/http"
	"slices"

	"github.com/postern/postern/internal/evidence"
)

const (
	pageSize     = 50
	recentlyMade = 10
)

func (c *console) inboxPage(v *visit) (view, error) {
	var data struct {
		evidence.Inbox
		Before, Older string
		Recent        []*evidence.Approval
	}
	var err error
	data.Before = v.Form.Get("before")
	if data.Inbox, err = c.desk.Inbox(v.Context(), v.who, data.Before, pageSize+1); err != nil {
		return view{}, err
	}
	if len(data.Approvals) > pageSize {
		data.Approvals, data.Older = data.Approvals[:pageSize], data.Approvals[pageSize-1].ID
	}
	if data.Before == "" {
		data.Recent, err = c.desk.Requested(v.Context(), v.who, recentlyMade)
		data.Recent = slices.DeleteFunc(data.Recent, func(a *evidence.Approval) bool {
			return slices.ContainsFunc(data.Approvals, func(above *evidence.Approval) bool { return above.ID == a.ID })
		})
	}
	return view{Template: "inbox", Title: "Inbox", Section: "Inbox", Data: data, waiting: &data.Total}, err
}

// waiting is what every open page polls. Asking the store finds requests made at any node.
func (c *console) waiting(v *visit) error {
	inbox, err := c.desk.Inbox(v.Context(), v.who, "", 0)
	if err == nil {
		v.json(http.StatusOK, map[string]any{"total": inbox.Total, "newest": inbox.Newest})
	}
	return err
}
