package desk

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/service"
)

// reviewOver is the largest refund that needs no person. The desk holds to it even if Postern's rule is removed.
const reviewOver = 50

func (d *desk) write(w http.ResponseWriter, r *http.Request) {
	if err := d.change(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
}

// change makes one write. The assertion proves what Postern let through; whether this user may do it is for the desk to say.
func (d *desk) change(r *http.Request) error {
	user := d.user(r)
	if user == "" {
		return errors.New("nobody is signed in")
	}
	signed, err := io.ReadAll(io.LimitReader(r.Body, 1<<16))
	if err != nil {
		return err
	}
	call, err := d.verifier.Verify(r.Context(), r.Header.Get(service.AssertionHeader), r.PathValue("capability"), signed)
	if err != nil {
		return err
	}
	if call.Account != user || call.Attributes["tenant"] != tenants[user] {
		return errors.New("the agent acts for another user or tenant than the one who is signed in")
	}
	var input struct {
		Ticket int    `json:"ticket"`
		Status string `json:"status"`
		Amount int    `json:"amount"`
	}
	if err := json.Unmarshal(signed, &input); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.tickets, func(t *ticket) bool { return t.ID == input.Ticket && t.Tenant == tenants[user] })
	if i < 0 {
		return errors.New("there is no such ticket")
	}
	switch t, name := d.tickets[i], call.Name(); {
	case t.Owner != user:
		return errors.New("this ticket is another user's")
	case name == "set_status":
		t.Status = input.Status
	case name == "send_receipt":
		t.Receipts++
	case name != "refund":
		return errors.New("this is not a write")
	case input.Amount < 1 || input.Amount > t.Paid-t.Refunded:
		return fmt.Errorf("at most %d is left to refund on card %s", t.Paid-t.Refunded, t.Card)
	case input.Amount > reviewOver && call.Approval == "":
		return fmt.Errorf("a refund over %d takes a person's approval", reviewOver)
	default:
		t.Refunded += input.Amount
	}
	return nil
}
