package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/resource"
)

// Effect is what a call does to its resource.
type Effect string

// The effects, from the mildest.
const (
	Read        Effect = "read"
	Write       Effect = "write"
	Destructive Effect = "destructive"
)

// Risk is how much harm a wrong call can do.
type Risk string

// The risks, from the lowest.
const (
	Low      Risk = "low"
	Medium   Risk = "medium"
	High     Risk = "high"
	Critical Risk = "critical"
)

// The effects and risks in order, as files spell them.
var (
	Effects = []string{string(Read), string(Write), string(Destructive)}
	Risks   = []string{string(Low), string(Medium), string(High), string(Critical)}
)

// Rank orders effects from 1 up. It is 0 for anything else.
func (e Effect) Rank() int { return slices.Index(Effects, string(e)) + 1 }

// Rank orders risks from 1 up. It is 0 for anything else.
func (r Risk) Rank() int { return slices.Index(Risks, string(r)) + 1 }

// Settings are what an operator or a target says about a checkpoint. A field that
// is not set must be left out of the JSON, so that adding one changes no digest.
type Settings struct {
	Effect     Effect               `yaml:"effect,omitempty" json:"effect,omitempty"`
	Risk       Risk                 `yaml:"risk,omitempty" json:"risk,omitempty"`
	Resource   Templates            `yaml:"resource,omitempty" json:"resource,omitempty"`
	Input      map[string]InputRule `yaml:"input,omitempty" json:"input,omitempty"`
	Repeatable *bool                `yaml:"repeatable,omitempty" json:"repeatable,omitempty"` // sending the same input again does no harm
	Summary    string               `yaml:"summary,omitempty" json:"summary,omitempty"`

	Output           disclosure.Fields `yaml:"output,omitempty" json:"output,omitzero"`                        // nil shows all, and empty nothing
	AllowCredentials []string          `yaml:"allow_credentials,omitempty" json:"allow_credentials,omitempty"` // as input.value or output.token

	Flow `yaml:",inline" json:",inline"`
}

// An InputRule says where a top-level argument comes from.
type InputRule struct {
	From      string `yaml:"from,omitempty" json:"from,omitempty"`          // hides the argument and fills it, as from "account.id"
	Alias     string `yaml:"alias,omitempty" json:"alias,omitempty"`        // the argument takes only the alias of this field
	Sensitive bool   `yaml:"sensitive,omitempty" json:"sensitive,omitzero"` // as part of a resource, it is logged as a keyed identifier
}

// Templates are resource templates. YAML gives one, or a list.
type Templates []string

// UnmarshalYAML accepts one template in place of a list.
func (t *Templates) UnmarshalYAML(decode func(any) error) error {
	var one string
	if decode(&one) == nil {
		*t = Templates{one}
		return nil
	}
	return decode((*[]string)(t))
}

// Over returns s with whatever it leaves unset taken from defaults.
func (s Settings) Over(defaults Settings) Settings {
	s.Effect = cmp.Or(s.Effect, defaults.Effect)
	s.Risk = cmp.Or(s.Risk, defaults.Risk)
	s.Repeatable = cmp.Or(s.Repeatable, defaults.Repeatable)
	s.Summary = cmp.Or(s.Summary, defaults.Summary)
	s.Flow = s.over(defaults.Flow)
	if s.Output == nil {
		s.Output = defaults.Output
	}
	if s.AllowCredentials == nil {
		s.AllowCredentials = defaults.AllowCredentials
	}
	if s.Resource == nil {
		s.Resource = defaults.Resource
	}
	if len(defaults.Input) > 0 {
		input := maps.Clone(defaults.Input)
		maps.Copy(input, s.Input)
		s.Input = input
	}
	return s
}

// Repeats reports whether Repeatable is set and true.
func (s Settings) Repeats() bool { return s.Repeatable != nil && *s.Repeatable }

// Equal reports whether s and other say the same.
func (s Settings) Equal(other Settings) bool { return bytes.Equal(encode(s), encode(other)) }

// encode is for this package's own types, whose only fault can be text that is not UTF-8.
func encode(v any, options ...json.Options) []byte {
	raw, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.JoinOptions(options...))
	return raw
}

// templates checks the settings of a checkpoint, and parses its templates.
func (s Settings) templates() ([]*resource.Template, error) {
	if s.Effect.Rank() == 0 {
		return nil, fmt.Errorf("effect %q is not read, write or destructive", s.Effect)
	}
	if s.Risk.Rank() == 0 {
		return nil, fmt.Errorf("risk %q is not low, medium, high or critical", s.Risk)
	}
	templates := make([]*resource.Template, len(s.Resource))
	for i, text := range s.Resource {
		var err error
		if templates[i], err = resource.ParseTemplate(text); err != nil {
			return nil, err
		}
	}
	return templates, nil
}
