package native

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
)

// What one service can publish.
const (
	MaxRequest  = 16 << 20 // bytes at a time
	maxEntry    = 256 << 10
	maxVersion  = 1_000_000
	maxVersions = 20_000 // ever
	maxStored   = 64 << 20
)

// Why a publication is refused, whole.
var (
	ErrInvalid  = errors.New("the publication is not valid")
	ErrConflict = errors.New("a published version cannot change")
	ErrTooMuch  = errors.New("the publication is over a limit")
)

var checkpointName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// entry is one checkpoint as a service publishes it. It has no place for an address.
type entry struct {
	Version int `json:"version"`
	definition
	proposal
}

type definition struct {
	Name         string         `json:"name"`
	Description  string         `json:"description,omitempty"`
	InputSchema  jsontext.Value `json:"inputSchema"`
	OutputSchema jsontext.Value `json:"outputSchema,omitempty"`
}

// proposal is the settings that a service can propose. Those that open something, such as allow_credentials, are the operator's alone.
type proposal struct {
	Effect     catalog.Effect `json:"effect,omitempty"`
	Risk       catalog.Risk   `json:"risk,omitempty"`
	Resource   []string       `json:"resource,omitempty"`
	Repeatable bool           `json:"repeatable,omitzero"`
	Summary    string         `json:"summary,omitempty"`
}

// Publication is checkpoints that could all be pinned.
type Publication []version

type version struct {
	catalog.Published
	fingerprint string
	content     []byte
}

// Parse reads {"checkpoints": [...]}.
func Parse(body []byte) (Publication, error) {
	var request struct {
		Checkpoints []jsontext.Value `json:"checkpoints"`
	}
	if err := json.Unmarshal(body, &request, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("%w: %.300w", ErrInvalid, err)
	}
	if len(request.Checkpoints) > maxVersions {
		return nil, fmt.Errorf("%w of %d versions", ErrTooMuch, maxVersions)
	}
	var publication Publication
	for i, content := range request.Checkpoints {
		if len(content) > maxEntry {
			return nil, fmt.Errorf("%w: checkpoint %d is larger than %d KiB", ErrTooMuch, i+1, maxEntry>>10)
		}
		p, err := read(content)
		if err == nil {
			trial := catalog.Checkpoint{Kind: p.Kind, Definition: p.Definition, Settings: catalog.Propose(p)}
			err = errors.Join(payload.Check(content), trial.Compile())
		}
		if err != nil {
			return nil, fmt.Errorf("%w: checkpoint %d (%.64s): %.300w", ErrInvalid, i+1, payload.Get(content, "name"), err)
		}
		publication = append(publication, version{p, p.Fingerprint(), content})
	}
	return publication, nil
}

func read(content []byte) (p catalog.Published, err error) {
	var e entry
	switch err := json.Unmarshal(content, &e, json.RejectUnknownMembers(true)); {
	case err != nil:
		return p, err
	case !checkpointName.MatchString(e.Name):
		return p, errors.New("its name must be 1 to 64 letters, digits, dots, hyphens or underscores")
	case e.Version < 1 || e.Version > maxVersion:
		return p, fmt.Errorf("its version must be from 1 to %d", maxVersion)
	case string(payload.Get(e.InputSchema, "type")) != `"object"`:
		return p, errors.New(`its inputSchema must have "type": "object"`)
	case e.OutputSchema != nil && e.OutputSchema.Kind() != '{':
		return p, errors.New("its outputSchema must be a JSON object")
	}
	p = catalog.Published{Name: e.Name, Version: e.Version, Kind: catalog.Operation, Proposal: catalog.Settings{Effect: e.Effect}}
	if usual := catalog.Propose(p).Risk; e.Risk.Rank() > 0 && e.Risk.Rank() < usual.Rank() {
		return p, fmt.Errorf("only an operator can put its risk below %s", usual)
	}
	p.Proposal = catalog.Settings{Effect: e.Effect, Risk: e.Risk, Resource: e.Resource, Repeatable: &e.Repeatable, Summary: e.Summary}
	hints := fmt.Appendf(nil, `{"readOnlyHint":%t,"destructiveHint":%t,"idempotentHint":%t}`,
		e.Effect == catalog.Read, e.Effect != catalog.Read && e.Effect != catalog.Write, e.Repeatable)
	if p.Definition, err = json.Marshal(e.definition); err != nil {
		return p, err
	}
	p.Definition = payload.Set(p.Definition, "annotations", hints)
	p.Binding, err = json.Marshal(e.proposal) // so that the fingerprint covers it
	return p, err
}
