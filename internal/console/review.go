package console

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/review"
)

// maxBatchInput bounds a batch's page. A larger one is refused, never shortened.
const maxBatchInput = 8 << 20

// A request is one approval as a person reads it.
type request struct {
	*review.Review
	Shown       input
	Description string  // as pinned
	Record      []field // what is kept of its resources for approvers' eyes alone
}

// A choice is the form that approves.
type choice struct {
	IDs   []string
	Act   evidence.Act
	Offer *review.Offer
}

func (c *console) request(v *visit, id string) (*request, error) {
	found, err := c.desk.Review(v.Context(), v.who, id)
	if err != nil {
		return nil, err
	}
	r := &request{Review: found, Shown: showInput(found.Input)}
	if r.Pinned != nil {
		r.Description, _ = payload.String(payload.Get(r.Pinned.Definition, "description"))
	}
	for _, k := range r.Known {
		r.Record = append(r.Record, newField(k.Field+" of "+k.Record, k.Value))
	}
	return r, nil
}

func (c *console) reviewPage(v *visit) (view, error) {
	r, err := c.request(v, v.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	acr, stepUp := r.StepUp()
	return view{Template: "review", Title: "Review " + r.Checkpoint, Section: "Inbox", Data: map[string]any{
		"Request": r, "Choice": choice{[]string{r.ID}, r.Act, r.Offer}, "Auditor": v.who.Auditor(), "MaxNote": review.MaxNote,
		"StepUp": stepUp && c.isVouched(v), "ACR": acr,
	}}, nil
}

func (c *console) batchPage(v *visit) (view, error) {
	ids := slices.Compact(slices.Sorted(slices.Values(v.Form["id"])))
	if len(ids) == 0 || len(ids) > review.MaxBatch {
		return view{}, evidence.Refusal(fmt.Sprintf("select 1 to %d requests in the inbox", review.MaxBatch))
	}
	var (
		requests []*request
		form     = choice{Act: evidence.Approve}
		size     int
	)
	for _, id := range ids {
		r, err := c.request(v, id)
		if err != nil {
			return view{}, err
		}
		if r.Act == "" {
			continue
		}
		if size += len(r.Input); size > maxBatchInput {
			return view{}, evidence.Refusal("these requests hold more than 8 MiB of input, which is too much for one page; select fewer")
		}
		requests, form.IDs = append(requests, r), append(form.IDs, id)
	}
	if len(requests) == 0 {
		return view{}, evidence.Refusal("none of these requests waits for you any more")
	}
	var err error
	form.Offer, err = c.desk.Offer(v.Context(), v.who, form.IDs)
	return view{Template: "batch", Title: "Review " + count(len(requests), "request"), Section: "Inbox", Data: map[string]any{
		"Requests": requests, "Choice": form, "Gone": len(ids) - len(requests),
	}}, err
}

func (c *console) approve(v *visit) (reply, error) {
	consent := review.Consent{Approvals: v.PostForm["id"], Clearing: v.clearing()}
	switch grant := v.PostForm.Get("grant"); grant {
	case "", "once":
	case "briefly", "session":
		consent.Standing = &evidence.Standing{Checkpoints: v.PostForm["checkpoint"], Subtree: v.PostForm.Get("subtree"), Session: grant == "session"}
	default:
		return reply{}, evidence.Refusal("a grant is once, briefly or session")
	}
	answer, given := v.answer()
	if !given {
		return ask(c.desk.Begin(v.Context(), v.who, consent))
	}
	next := root
	if len(consent.Approvals) == 1 {
		next = evidence.Page(consent.Approvals[0])
	}
	return reply{Next: next}, c.desk.Finish(v.Context(), v.who, consent, answer)
}

func (c *console) reject(v *visit) (reply, error) {
	id := v.PathValue("id")
	return reply{Next: evidence.Page(id)}, c.desk.Reject(v.Context(), v.who, id, v.PostForm.Get("reason"))
}
