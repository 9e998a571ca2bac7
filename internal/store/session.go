package store

import (
	"context"
	"database/sql"
	"time"
)

// A statement is one that needs no decision between it and the next.
type statement struct {
	query string
	args  []any
	into  []any // where its one row goes, if it has one
}

// A session is the writer's connection. After any doubt about its state it is closed, never repaired.
type session struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	pipelined  bool
	ctx        context.Context
	deadline   *time.Timer // cancels ctx when PostgreSQL does not answer; nil on SQLite
}

func (s *Store) connect() (*session, error) {
	c := &session{ctx: context.Background(), statements: map[string]*sql.Stmt{}}
	if s.file == nil {
		ctx, cancel := context.WithCancel(c.ctx)
		c.ctx, c.deadline = ctx, time.AfterFunc(patience, cancel)
	} else if err := s.file.check(); err != nil {
		return nil, err
	}
	var err error
	if c.conn, err = s.writes.Conn(c.ctx); err != nil {
		return nil, err
	}
	if s.file != nil {
		_, err = c.conn.ExecContext(c.ctx, `PRAGMA busy_timeout = 0`) // file.lock does the waiting
	} else {
		err = c.conn.Raw(func(conn any) error {
			c.pipelined = canPipeline(conn)
			return nil
		})
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// context gives the next statement its full time to answer.
func (c *session) context() context.Context {
	if c.deadline != nil {
		c.deadline.Reset(patience)
	}
	return c.ctx
}

// rest ends the time limit between batches.
func (c *session) rest() {
	if c.deadline != nil {
		c.deadline.Stop()
	}
}

func (c *session) prepare(query string) (*sql.Stmt, error) {
	if stmt := c.statements[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(c.context(), query)
	if err == nil {
		c.statements[query] = stmt
	}
	return stmt, err
}

// run executes statements in order, up to the first that fails.
func (c *session) run(statements ...statement) error {
	if c.pipelined {
		return c.pipeline(statements)
	}
	for _, s := range statements {
		stmt, err := c.prepare(s.query)
		if err != nil {
			return err
		}
		if s.into != nil {
			err = stmt.QueryRowContext(c.context(), s.args...).Scan(s.into...)
		} else {
			_, err = stmt.ExecContext(c.context(), s.args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// close disconnects, which rolls back whatever is open.
func (c *session) close() {
	if c.deadline == nil { // SQLite keeps a connection, and its lock, until every statement is closed
		for _, stmt := range c.statements {
			_ = stmt.Close()
		}
	}
	_ = c.conn.Close()
	c.rest()
}
