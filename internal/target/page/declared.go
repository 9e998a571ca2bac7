package page

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/disclosure"
)

// Declared are the fields of a page's records and state that it lets an agent see.
type Declared struct {
	Records map[string]disclosure.Fields `json:"records,omitempty"` // by collection
	State   disclosure.Fields            `json:"state,omitempty"`
}

var collectionName = regexp.MustCompile(`^[\w-]+$`)

func (d Declared) check() error {
	for name, fields := range d.Records {
		if !collectionName.MatchString(name) {
			return fmt.Errorf("%q cannot name a collection; use letters, digits, hyphens and underscores", name)
		}
		for field, mode := range fields {
			if mode == "held" && (field == "id" || field == "*" || strings.HasPrefix(field, "$")) {
				return fmt.Errorf("records.%s.%s cannot be held; name each field that is to stay in the page, other than id", name, field)
			}
		}
	}
	_, err := disclosure.Compile(disclosure.Fields{"records": d.records(), "state": listed(d.State)})
	if mistake, ok := errors.AsType[*disclosure.FieldError](err); ok {
		return fmt.Errorf("%s: %s; held is for a record's own fields", strings.Join(mistake.Path, "."), mistake.Problem)
	}
	return err
}

func (d Declared) describes() bool { return len(d.Records)+len(d.State) > 0 }

// records returns the collections as part of an output setting.
func (d Declared) records() disclosure.Fields {
	records := disclosure.Fields{}
	for name, declared := range d.Records {
		fields := disclosure.Fields{"$record": name + "/{id}"}
		for field, mode := range declared {
			if fields[field] = mode; mode == "held" {
				fields[field] = "alias" // of the handle that the library sends in the value's place
			}
		}
		records[name] = fields
	}
	return records
}

// exposure holds records and state to the declared fields, wherever an answer has them, and leaves the rest to the pin.
func (d Declared) exposure() (*disclosure.Exposure, error) {
	records, state := d.records(), listed(d.State)
	return disclosure.Compile(disclosure.Fields{
		"*": "all", "records": records, "state": state,
		"after": disclosure.Fields{"*": "all", "records": records, "removed": records, "state": state},
	})
}

// listed is never nil, which would show everything.
func listed(fields disclosure.Fields) disclosure.Fields {
	all := disclosure.Fields{}
	maps.Copy(all, fields)
	return all
}
