package alias

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// MaxPerCall is how many aliases one input may hold. Each costs a query.
const MaxPerCall = 1000

// Misuse is input that uses an alias where it may not. The message is fit for the agent.
type Misuse struct {
	Reason  string // a stable code for the audit log
	Message string
}

func (m *Misuse) Error() string { return m.Message }

func misuse(reason, format string, args ...any) error {
	return &Misuse{reason, fmt.Sprintf(format, args...)}
}

// Resolve puts the values of aliases into the arguments that declare them, and
// returns what it resolved. Such an argument takes nothing else, or an agent
// could write any address there; and no other argument takes an alias.
// The input need not have been checked. Bind must follow.
func (b *Book) Resolve(ctx context.Context, account string, c *catalog.Checkpoint, input []byte) (_ []byte, used []disclosure.Held, err error) {
	owner, elsewhere := Owner{account, c.Service}, input
	for _, argument := range c.Aliased() {
		path, field := strings.Split(argument, "."), c.Input[argument].Alias
		elsewhere = payload.Replace(elsewhere, path, func([]byte) []byte { return []byte("null") })
		input = payload.Replace(input, path, func(raw []byte) []byte {
			if err != nil || string(raw) == "null" {
				return raw
			}
			var h *disclosure.Held
			if name, _ := payload.String(raw); !disclosure.IsAlias([]byte(name)) {
				err = misuse("alias_expected", "%s takes only the alias of this record's %s. Read the record, and pass its alias as it is", argument, field)
			} else if len(used) == MaxPerCall {
				err = errTooMany
			} else if h, _, err = b.lookup(ctx, owner, name); err != nil {
				return raw
			} else if h == nil {
				err = misuse("alias_unknown", "the alias in %s is not one that this account was given by this service. Read the record again", argument)
			} else if h.Field != field {
				err = misuse("alias_field", "%s takes the alias of %s, and this one stands for another field", argument, field)
			} else {
				used = append(used, *h)
				return h.Value
			}
			return raw
		})
	}
	if err != nil {
		return nil, nil, err
	}
	return input, used, b.refuseAny(ctx, owner, disclosure.Aliases(elsewhere))
}

var errTooMany = misuse("alias_count", "the input holds more than %d aliases; split the call", MaxPerCall)

// refuseAny fails if one of names is an alias, whoever's. Text that only looks like one is ordinary text.
func (b *Book) refuseAny(ctx context.Context, o Owner, names []string) error {
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > MaxPerCall {
		return errTooMany
	}
	for _, name := range names {
		if _, exists, err := b.lookup(ctx, o, name); err != nil {
			return err
		} else if exists {
			return misuse("alias_misplaced", "%s is an alias, and works only as the whole value of an argument whose description asks for one", name)
		}
	}
	return nil
}

// Bind checks that a call acts on the record that each alias it used belongs to.
func Bind(used []disclosure.Held, resources []resource.Resource) error {
	for _, h := range used {
		if !disclosure.ActsOn(resources, h.Record) {
			return misuse("alias_record", "%s belongs to another record. An alias works only in a call on the record it was read from, and on no other", h.Alias)
		}
	}
	return nil
}
