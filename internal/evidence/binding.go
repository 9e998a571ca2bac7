package evidence

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

// Binding is the exact scope of an approval.
type Binding struct {
	Command    string              `json:"command"`
	Checkpoint string              `json:"checkpoint"` // with its version
	Digest     string              `json:"digest"`     // keyed, as in the audit log
	Resources  []resource.Resource `json:"resources"`
	Route
}

// Route is who calls, through what, and with what kind of data. A standing
// grant widens the rest of a binding, and never this.
type Route struct {
	Account    string   `json:"account"`
	Agent      string   `json:"agent"`
	Delegation string   `json:"delegation"`
	Session    string   `json:"session"`
	Path       []string `json:"path"`
	Target     string   `json:"target"` // keyed hash of the service as configured, which outlasts its process
	Class      string   `json:"class"`  // of the input and the result, as "public/secret"
	Reads      string   `json:"reads"`  // names those for which the data-flow baseline asks, if it does
}

// change names the first way in which now differs from b, or is "".
func (b *Binding) change(now *Binding) string {
	switch {
	case b.Command != now.Command, b.Checkpoint != now.Checkpoint:
		return "version_changed"
	case b.Digest != now.Digest:
		return "input_changed"
	case !slices.Equal(b.Resources, now.Resources):
		return "resource_changed"
	}
	return b.Route.change(&now.Route)
}

// change lets pass an input that can carry less than it could, as after a clearing of labels.
func (r *Route) change(now *Route) string {
	input, result, _ := strings.Cut(r.Class, "/")
	inputNow, resultNow, _ := strings.Cut(now.Class, "/")
	switch {
	case r.Account != now.Account, r.Agent != now.Agent, r.Delegation != now.Delegation, r.Session != now.Session:
		return "session_changed"
	case !slices.Equal(r.Path, now.Path), r.Target != now.Target:
		return "path_changed"
	case result != resultNow, catalog.Class(inputNow).Above(catalog.Class(input)):
		return "classification_changed"
	case now.Reads != "" && now.Reads != r.Reads:
		return "labels_changed"
	}
	return ""
}
