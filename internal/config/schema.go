package config

import (
	_ "embed"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
)

// SchemaName is the file beside postern.yaml in which editors find its schema.
const SchemaName = "postern.schema.json"

// descriptionText has a line "Type.key: words" for each key. A key without one is in the schema all the same.
//
//go:embed descriptions.txt
var descriptionText string

func descriptions() map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(descriptionText) {
		if name, words, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			all[name] = words
		}
	}
	return all
}

// choices are the keys whose values come from a fixed list.
var choices = map[string][]string{
	"Settings.effect": catalog.Effects, "Match.effect": catalog.Effects, "Settings.risk": catalog.Risks, "Match.risk": catalog.Risks,
	"Service.class": catalog.Classes, "Flow.class": catalog.Classes, "Flow.classes": catalog.Classes,
	"Boundary.receives": catalog.Classes, "Rule.ceiling": catalog.Classes,
	"Expose.via": policy.Surfaces, "Require.mode": policy.Modes, "Rate.by": policy.RateKeys, "Authentication.strength": policy.Strengths,
	"Service.may_ask": Askable, "Webhook.format": {FormatStandard, FormatSlack},
	"OAuth.grant": {AuthorizationCode, ClientCredentials, TokenExchange},
}

type shape = map[string]any

// schemaWriter follows the same types and tags as decode.
type schemaWriter struct {
	descriptions map[string]string
	definitions  shape
	keys         map[string]bool // all that it has met
}

func newSchemaWriter() *schemaWriter {
	return &schemaWriter{descriptions(), shape{}, map[string]bool{}}
}

// Schema gives a JSON Schema of postern.yaml. It knows the form of the file; only Compile knows whether it makes sense.
func Schema() ([]byte, error) {
	w := newSchemaWriter()
	root := w.object(reflect.TypeFor[File]())
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", ConfigName, w.definitions
	text, err := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

func (w *schemaWriter) object(t reflect.Type) shape {
	properties, fields := shape{}, fieldsOf(t)
	var short shape
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		f, owner := fields[key], t
		if last := len(f.Index) - 1; last > 0 {
			owner = t.FieldByIndex(f.Index[:last]).Type
		}
		name := owner.Name() + "." + key
		w.keys[name] = true
		property := w.value(f.Type, f.Tag, choices[name])
		if words := w.descriptions[name]; words != "" {
			property["description"] = words
		}
		if properties[key] = property; f.Tag.Get("short") != "" {
			short = scalarShape(choices[name])
		}
	}
	object := shape{"type": "object", "properties": properties, "additionalProperties": false}
	if short != nil {
		return either(object, short)
	}
	return object
}

func (w *schemaWriter) value(t reflect.Type, tag reflect.StructTag, among []string) shape {
	if tag.Get("empty") == "ok" {
		return either(w.filled(t, tag, among), shape{"type": "null"})
	}
	return w.filled(t, tag, among)
}

func (w *schemaWriter) filled(t reflect.Type, tag reflect.StructTag, among []string) shape {
	switch {
	case t.Kind() == reflect.Pointer:
		return w.filled(t.Elem(), tag, among)
	case t == reflect.TypeFor[time.Duration]():
		return shape{"type": "string", "pattern": `^([0-9.]+(ns|us|µs|ms|s|m|h|d))+$`, "examples": []string{"30s", "5m", "12h", "7d"}}
	case tag.Get("unit") == "bytes":
		return shape{"type": []string{"integer", "string"}, "examples": []string{"512KiB", "4MiB"}}
	}
	switch t.Kind() {
	case reflect.Struct:
		name := t.String()
		if _, met := w.definitions[name]; !met {
			w.definitions[name] = nil
			w.definitions[name] = w.object(t)
		}
		return shape{"allOf": []shape{{"$ref": "#/definitions/" + name}}} // a description beside $ref would be ignored
	case reflect.Map:
		return shape{"type": "object", "additionalProperties": w.value(t.Elem(), tag, among)}
	case reflect.Slice:
		list := shape{"type": "array", "items": w.filled(t.Elem(), tag, among)}
		if t.Elem().Kind() == reflect.String && tag.Get("list") != "always" {
			return either(list, scalarShape(among))
		}
		return list
	case reflect.String:
		return scalarShape(among)
	case reflect.Bool:
		return shape{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return shape{"type": "integer", "minimum": 0}
	}
	return shape{}
}

// scalarShape admits numbers and booleans, which Postern takes as they were typed.
func scalarShape(among []string) shape {
	if among != nil {
		return shape{"enum": among}
	}
	return shape{"type": []string{"string", "number", "boolean"}}
}

func either(shapes ...shape) shape { return shape{"anyOf": shapes} }
