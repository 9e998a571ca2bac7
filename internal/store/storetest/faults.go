// Package storetest opens a store whose database can be made to fail. Only tests import it.
package storetest

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/store"
)

// ErrInjected is the cause of every injected failure.
var ErrInjected = errors.New("injected fault")

// A Fault fails one statement of the writer.
type Fault struct {
	Match  string // the first statement that contains these whole words fails
	Skip   int    // after this many have passed
	Stored bool   // it runs, and only its answer is lost
	Down   bool   // the database then stays down, so that nothing can be read back
}

// Faults controls the failures of one store.
type Faults struct {
	mu   sync.Mutex
	next *Fault
	down bool
}

// Open opens the store at location, and closes it when the test ends.
func Open(t testing.TB, location string) (*store.Store, *Faults) {
	t.Helper()
	f := &Faults{}
	s, err := store.Open(t.Context(), location, f.Wrap)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, f
}

// Wrap is the store.Option that puts a store under f's control.
func (f *Faults) Wrap(c driver.Connector) driver.Connector { return connector{c, f} }

// Inject sets the next fault.
func (f *Faults) Inject(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = &fault
}

// Down makes every statement and connection fail, or work again.
func (f *Faults) Down(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down = down
}

// meet returns the fault that query meets, if any.
func (f *Faults) meet(query string) *Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	fault := f.next
	if f.down {
		return &Fault{}
	}
	if fault == nil || query == "" || !strings.Contains(query+" ", fault.Match+" ") {
		return nil
	}
	if fault.Skip--; fault.Skip >= 0 {
		return nil
	}
	f.next, f.down = nil, fault.Down
	return fault
}

func through[T any](f *Faults, query string, run func() (T, error)) (none T, _ error) {
	fault := f.meet(query)
	if fault == nil {
		return run()
	}
	if fault.Stored {
		result, err := run()
		if rows, ok := any(result).(driver.Rows); ok && err == nil {
			_ = rows.Close()
		}
	}
	return none, ErrInjected
}

type connector struct {
	driver.Connector
	faults *Faults
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	return through(c.faults, "", func() (driver.Conn, error) {
		inner, err := c.Connector.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return conn{inner.(fullConn), c.faults}, nil
	})
}

// fullConn is what both drivers' connections offer.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

type conn struct {
	fullConn
	faults *Faults
}

func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return through(c.faults, query, func() (driver.Result, error) { return c.fullConn.ExecContext(ctx, query, args) })
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return through(c.faults, query, func() (driver.Rows, error) { return c.fullConn.QueryContext(ctx, query, args) })
}

func (c conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	inner, err := c.fullConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt{inner.(fullStmt), query, c.faults}, nil
}

type fullStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type stmt struct {
	fullStmt
	query  string
	faults *Faults
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return through(s.faults, s.query, func() (driver.Result, error) { return s.fullStmt.ExecContext(ctx, args) })
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return through(s.faults, s.query, func() (driver.Rows, error) { return s.fullStmt.QueryContext(ctx, args) })
}
