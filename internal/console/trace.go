package console

import (
	"errors"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
)

func (c *console) tracePage(v *visit) (view, error) {
	if err := c.noteReading(v, map[string]string{"filters": "trace"}); err != nil {
		return view{}, err
	}
	roots, err := c.home.Log.Trace(v.Context(), v.PathValue("id"))
	if errors.Is(err, audit.ErrLongTrace) {
		return view{}, evidence.Refusal(err.Error())
	} else if len(roots) == 0 {
		return view{}, notFound(err)
	}
	return view{Template: "trace", Title: "Trace", Section: "Audit", Data: roots}, nil
}
