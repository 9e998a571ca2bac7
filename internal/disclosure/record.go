package disclosure

import (
	"errors"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// record is a `$record` key: a resource template over an object's own members.
// "." is the record around the object, and "./orders/{id}" one below that.
type record struct {
	relative bool
	template *resource.Template // nil for "."
}

func parseRecord(text string) (r *record, err error) {
	r = &record{relative: text == "."}
	if r.relative {
		return r, nil
	}
	text, r.relative = strings.CutPrefix(text, "./")
	if r.template, err = resource.ParseTemplate(text); err == nil && len(r.template.Arguments()) == 0 {
		err = errors.New("it names no field, so every object would be the same record")
	}
	return r, err
}

func (r *record) same() bool { return r.template == nil }

// of returns the record that object is, or "" if its members do not name exactly one.
func (r *record) of(object []byte, outer func() string) string {
	members := make(map[string]any, 1)
	for _, argument := range r.template.Arguments() {
		name := argument.Name[0]
		members[name], _ = payload.Parse(payload.Get(object, name)) // nil if absent
	}
	found, err := resource.Extract([]*resource.Template{r.template}, members, nil)
	id := Sole(found)
	switch {
	case err != nil || id == "" || r.relative && outer() == "":
		return ""
	case r.relative:
		return outer() + "/" + id
	}
	return id
}

// Sole returns the one record that resources name, or "".
func Sole(resources []resource.Resource) string {
	if len(resources) != 1 || resources[0].Subtree {
		return ""
	}
	return resources[0].ID
}

// ActsOn reports whether a call with these resources acts on the record, and on
// no other of its kind: one customer's address must not get another's receipt.
func ActsOn(resources []resource.Resource, record string) bool {
	collection := record[:strings.LastIndexByte(record, '/')+1]
	found := false
	for _, r := range resources {
		switch {
		case r.ID == record && !r.Subtree:
			found = true
		case strings.HasPrefix(r.ID+"/", record+"/"):
		case collection != "" && strings.HasPrefix(r.ID, collection), r.Subtree && strings.HasPrefix(record, r.ID+"/"):
			return false
		}
	}
	return found
}
