// Package alias keeps the values that agents are given aliases for, and puts
// them back into the input of a call that may take them.
package alias

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/store"
)

const (
	// Lifetime is how long a value is kept after a result last held it. Reading
	// its record again gives the same alias back.
	Lifetime = 30 * 24 * time.Hour
	// refresh is how long a node trusts that an alias it stored needs no new commit.
	refresh = time.Hour
)

// Owner is whose aliases they are, and for which service.
type Owner struct{ Account, Service string }

// Book holds aliases in the store.
type Book struct {
	store  *store.Store
	keys   *keyring.Ring
	stored *lru.Cache[string, time.Time]
}

// New returns the book of a store.
func New(s *store.Store, keys *keyring.Ring) *Book {
	stored, _ := lru.New[string, time.Time](1 << 15) // fails only for a size below one
	return &Book{s, keys, stored}
}

// Name returns the alias of a value. It covers the value too, so what an alias
// stands for cannot change between an approval and the call.
func (b *Book) Name(o Owner, h disclosure.Held) string {
	value := h.Value
	if bytes.IndexByte(value, '\\') >= 0 || value[0] == '{' { // one value has many spellings
		if tree, err := payload.Parse(value); err == nil {
			value = payload.Canonical(nil, tree)
		}
	}
	return disclosure.AliasOf(b.keys.MAC("alias", []byte(o.Account), []byte(o.Service), []byte(h.Record), []byte(h.Field), value))
}

func (b *Book) mac(purpose string, parts ...string) []byte {
	data := make([][]byte, len(parts))
	for i, part := range parts {
		data[i] = []byte(part)
	}
	sum := b.keys.MAC(purpose, data...)
	return sum[:16]
}

// place binds a sealed value to its row.
func place(id []byte) string { return fmt.Sprintf("alias %x", id) }

// seal keeps a value with its owner, for whom alone open gives it back.
func (b *Book) seal(o Owner, id []byte, h disclosure.Held) []byte {
	plain := []byte("[")
	for _, text := range []string{o.Account, o.Service, h.Record, h.Field} {
		plain = append(payload.AppendString(plain, text), ',')
	}
	return b.keys.Seal(place(id), append(append(plain, h.Value...), ']'))
}

const columns, rowsAtOnce = 4, 25

func upsert(rows int) string {
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("($%d, $%d, $%d, $%d)", i*columns+1, i*columns+2, i*columns+3, i*columns+4)
	}
	return "INSERT INTO aliases (id, record, sealed, seen) VALUES " + strings.Join(values, ", ") +
		" ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed, seen = excluded.seen"
}

var upsertOne, upsertMany = upsert(1), upsert(rowsAtOnce)

// Keep stores the values of one result in one commit, or in none if this node
// stored them all lately. It must return before the result is given out: an alias
// that a crash could lose would be refused later.
func (b *Book) Keep(ctx context.Context, o Owner, held []disclosure.Held) error {
	now, seen := time.Now(), map[string]bool{}
	var args []any
	var fresh []string
	for _, h := range held {
		var id []byte
		var record any // NULL for an alias
		if h.Alias == "" {
			id, record = b.mac("approver value", o.Account, o.Service, h.Record, h.Field), b.mac("approver record", o.Account, o.Service, h.Record)
		} else if at, ok := b.stored.Get(h.Alias); !ok || now.Sub(at) > refresh {
			id, fresh = b.mac("alias row", h.Alias), append(fresh, h.Alias)
		}
		if id != nil && !seen[string(id)] {
			seen[string(id)] = true
			args = append(args, id, record, b.seal(o, id, h), now.UnixMilli())
		}
	}
	if args == nil {
		return nil
	}
	err := b.store.Write(ctx, func(tx *store.Tx) error {
		for rest := args; len(rest) > 0; {
			query, n := upsertMany, rowsAtOnce*columns
			if len(rest) < n {
				query, n = upsertOne, columns
			}
			if _, err := tx.Exec(query, rest[:n]...); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing aliases: %w", err)
	}
	for _, name := range fresh {
		b.stored.Add(name, now)
	}
	return nil
}

// Sweep deletes the values whose lifetime is over, a bounded number in each commit.
func (b *Book) Sweep(ctx context.Context, now time.Time) error {
	const expired = "SELECT id FROM aliases WHERE seen < $1 LIMIT 2000"
	for before := now.Add(-Lifetime).UnixMilli(); ; {
		if err := b.store.QueryRow(ctx, expired, before).Scan(new([]byte)); errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if err := b.store.Write(ctx, func(tx *store.Tx) error {
			_, err := tx.Exec("DELETE FROM aliases WHERE id IN ("+expired+")", before)
			return err
		}); err != nil {
			return err
		}
	}
}

// lookup returns what an alias stands for, or nil if it is not this owner's.
func (b *Book) lookup(ctx context.Context, o Owner, name string) (_ *disclosure.Held, exists bool, err error) {
	id := b.mac("alias row", name)
	var sealed []byte
	switch err := b.store.QueryRow(ctx, "SELECT sealed FROM aliases WHERE id = $1", id).Scan(&sealed); {
	case errors.Is(err, sql.ErrNoRows):
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("reading an alias: %w", err)
	}
	h := b.open(o, id, sealed)
	if h != nil {
		h.Alias = name
	}
	return h, true, nil
}

func (b *Book) open(o Owner, id, sealed []byte) *disclosure.Held {
	if owner, h := b.unseal(id, sealed); owner == o {
		return h
	}
	return nil
}

func (b *Book) unseal(id, sealed []byte) (o Owner, h *disclosure.Held) {
	plain, err := b.keys.Open(place(id), sealed)
	if err != nil {
		return o, nil
	}
	parts := slices.Collect(payload.Elements(plain))
	h = &disclosure.Held{Value: parts[4]}
	for i, text := range []*string{&o.Account, &o.Service, &h.Record, &h.Field} {
		*text, _ = payload.String(parts[i])
	}
	return o, h
}

// ForApprover returns the approver-only fields of a record, as the owner's agents last read them.
func (b *Book) ForApprover(ctx context.Context, o Owner, record string) ([]disclosure.Held, error) {
	rows, err := sealedRows(b.store.Query(ctx, "SELECT id, sealed FROM aliases WHERE record = $1", b.mac("approver record", o.Account, o.Service, record)))
	var held []disclosure.Held
	for _, r := range rows {
		if h := b.open(o, r.id, r.sealed); h != nil {
			held = append(held, *h)
		}
	}
	slices.SortFunc(held, func(a, b disclosure.Held) int { return strings.Compare(a.Field, b.Field) })
	return held, err
}

type sealedRow struct{ id, sealed []byte }

var sealedRows = store.Collect(func(row store.Row) (r sealedRow, err error) {
	err = row.Scan(&r.id, &r.sealed)
	return r, err
})
