package policy

import (
	"time"

	"github.com/go-json-experiment/json"
)

// The JSON library gives a duration no form of its own. Here it is text, as in "15m0s".
var durationsAsText = json.JoinOptions(
	json.WithMarshalers(json.MarshalFunc(func(d time.Duration) ([]byte, error) { return json.Marshal(d.String()) })),
	json.WithUnmarshalers(json.UnmarshalFunc(func(raw []byte, d *time.Duration) (err error) {
		var text string
		if err = json.Unmarshal(raw, &text); err == nil {
			*d, err = time.ParseDuration(text)
		}
		return err
	})),
)

// MarshalJSON gives the same bytes for equal requirements.
func (r Requirement) MarshalJSON() ([]byte, error) {
	type fields Requirement
	return json.Marshal(fields(r), durationsAsText)
}

// UnmarshalJSON refuses a member it does not know: a newer Postern may have asked for more.
func (r *Requirement) UnmarshalJSON(raw []byte) error {
	type fields Requirement
	return json.Unmarshal(raw, (*fields)(r), durationsAsText, json.RejectUnknownMembers(true))
}

// MarshalJSON writes Per as text.
func (l Limit) MarshalJSON() ([]byte, error) {
	type fields Limit
	return json.Marshal(fields(l), durationsAsText)
}
