package console

import (
	"strconv"

	"github.com/postern/postern/internal/review"
)

const labelsPath = root + "labels"

func (c *console) labelsPage(v *visit) (view, error) {
	labelled, err := c.desk.Labelled(v.Context(), v.who)
	return view{Template: "labels", Title: "Labels", Section: "Labels", Data: labelled}, err
}

// clearing reads the one that a form asks for, or is nil.
func (v *visit) clearing() *review.Clearing {
	seen, err := strconv.ParseInt(v.PostForm.Get("seen"), 10, 64)
	if err != nil {
		return nil
	}
	return &review.Clearing{Delegation: v.PostForm.Get("delegation"), Seen: seen}
}

func (c *console) clearLabels(v *visit) (reply, error) {
	clearing := v.clearing()
	if clearing == nil {
		return reply{}, notFound(nil)
	}
	answer, given := v.answer()
	if !given {
		return ask(c.desk.BeginClearing(v.Context(), v.who, *clearing))
	}
	return reply{Next: labelsPath}, c.desk.FinishClearing(v.Context(), v.who, *clearing, answer)
}
