package page

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

const (
	// ticketLife is how long the connect window's ticket can be used.
	ticketLife = 30 * time.Second
	// returnLife is how long a tab that lost its socket can come back without a click.
	returnLife = 2 * time.Minute
	maxTabs    = 32 // of one connection
)

// Connection is a person's leave for one agent to work in the pages of one origin.
// An account has at most one for an origin, which all its tabs share.
type Connection struct {
	ID, Service, Origin        string
	Account, Agent, Delegation string
	ReadOnly                   bool
	Expires                    time.Time
}

const selectConnections = `SELECT c.id, c.service, c.origin, c.account, c.agent, c.delegation, c.read_only, c.expires
	FROM page_connections c JOIN delegations d ON d.id = c.delegation WHERE c.ended = 0 AND `

// inForce is a condition for selectConnections, with the time as $1.
const inForce = `(c.expires > $1 AND d.expires > $1 AND d.revoked = 0)`

var connections = store.Collect(func(row store.Row) (*Connection, error) {
	var c Connection
	var expires int64
	err := row.Scan(&c.ID, &c.Service, &c.Origin, &c.Account, &c.Agent, &c.Delegation, &c.ReadOnly, &expires)
	c.Expires = time.UnixMilli(expires)
	return &c, err
})

// Connections returns an account's connections that are in force.
func Connections(ctx context.Context, s *store.Store, account string) ([]*Connection, error) {
	return connections(s.Query(ctx, selectConnections+inForce+` AND c.account = $2 ORDER BY c.origin`, time.Now().UnixMilli(), account))
}

// Begin stores the connection in place of the account's earlier one for that origin, and returns its first ticket.
func (c *Connection) Begin(tx *store.Tx, actor string) (ticket string, err error) {
	if err := End(tx, c.Account, c.Origin, actor); err != nil {
		return "", err
	}
	c.ID = newID("con_")
	if _, err := tx.Exec(`INSERT INTO page_connections (id, service, origin, account, agent, delegation, read_only, expires)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, c.ID, c.Service, c.Origin, c.Account, c.Agent, c.Delegation, c.ReadOnly, c.Expires.UnixMilli()); err != nil {
		return "", err
	}
	c.record(tx, "page.connect", "", actor)
	return c.Ticket(tx)
}

// Ticket returns what lets one more tab join the connection, once.
func (c *Connection) Ticket(tx *store.Tx) (string, error) {
	ticket, hash := newTicket()
	if err := c.room(tx, hash); err != nil {
		return "", err
	}
	_, err := tx.Exec(`INSERT INTO page_tabs (id, connection, ticket, expires, used) VALUES ($1, $2, $3, $4, $5)`,
		newID("tab_"), c.ID, hash, tx.Now().Add(ticketLife).UnixMilli(), tx.Now().UnixMilli())
	return ticket, err
}

var errFull = evidence.Refusal(strconv.Itoa(maxTabs) + " tabs of this site are connected already; close one")

// room refuses one more tab if the connection has all that it may, besides the one that holds a ticket.
func (c *Connection) room(tx *store.Tx, ticket []byte) error {
	var tabs int
	err := tx.QueryRow(`SELECT COUNT(*) FROM page_tabs WHERE connection = $1 AND node <> '' AND ticket <> $2`, c.ID, ticket).Scan(&tabs)
	if tabs >= maxTabs {
		return errFull
	}
	return err
}

// End ends an account's connection for an origin, if it has one. Once that is committed, no node admits a call under it.
func End(tx *store.Tx, account, origin, actor string) error {
	return end(tx, "disconnected", actor, `c.account = $1 AND c.origin = $2`, account, origin)
}

func end(tx *store.Tx, reason, actor, where string, args ...any) error {
	open, err := connections(tx.Query(selectConnections+where, args...))
	for _, c := range open {
		_, ending := tx.Exec(`UPDATE page_connections SET ended = $1 WHERE id = $2`, tx.Now().UnixMilli(), c.ID)
		_, dropping := tx.Exec(`DELETE FROM page_tabs WHERE connection = $1`, c.ID)
		if err := errors.Join(ending, dropping, touch(tx, `id = $2`, c.ID)); err != nil {
			return err
		}
		c.record(tx, "page.disconnect", reason, actor)
		tx.Bump()
	}
	return err
}

// touch tells every node that what some connections offer may have changed. The condition's argument is $2.
func touch(tx *store.Tx, where string, arg any) error {
	var last int64
	if err := tx.QueryRow(`SELECT COALESCE(MAX(changed), 0) FROM page_connections`).Scan(&last); err != nil {
		return err
	}
	// The clock keeps the count rising when the row that held it has been swept.
	_, err := tx.Exec(`UPDATE page_connections SET changed = $1 WHERE `+where, max(last+1, tx.Now().UnixMilli()), arg)
	return err
}

func (c *Connection) record(tx *store.Tx, action, reason, actor string) {
	audit.Done(tx, &audit.Record{
		Action: action, Reason: reason, Actor: actor,
		Account: c.Account, Agent: c.Agent, Delegation: c.Delegation, Service: c.Service,
		Detail: map[string]string{
			"connection": c.ID, "origin": c.Origin, "read_only": strconv.FormatBool(c.ReadOnly), "expires": c.Expires.UTC().Format(time.RFC3339),
		},
	})
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }

func newTicket() (ticket string, hash []byte) {
	ticket = rand.Text()
	return ticket, hashTicket(ticket)
}

func hashTicket(ticket string) []byte {
	sum := sha256.Sum256([]byte(ticket))
	return sum[:]
}
