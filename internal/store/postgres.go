package store

import (
	"context"
	"database/sql/driver"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// beginPostgres overrides the server's default: a job must see all that was committed before it got its lock.
const beginPostgres = `BEGIN ISOLATION LEVEL READ COMMITTED`

func postgresConnectors(location string) (reads, writes driver.Connector, err error) {
	config, err := pgx.ParseConfig(location)
	if err != nil {
		return nil, nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = patience
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "postern"
	}
	// A node that freezes while it holds the head must not stop the others for long.
	durable := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, false),
			set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)`,
			strconv.FormatInt(patience.Milliseconds(), 10))
		return err
	})
	return stdlib.GetConnector(*config), stdlib.GetConnector(*config, durable), nil
}

// pipeline sends statements in one round trip. The head stays locked for as long as round trips take,
// so their number bounds a whole cluster.
func (c *session) pipeline(statements []statement) error {
	return c.conn.Raw(func(conn any) error {
		var batch pgx.Batch
		for _, s := range statements {
			if queued := batch.Queue(s.query, s.args...); s.into != nil {
				queued.QueryRow(func(row pgx.Row) error { return row.Scan(s.into...) })
			}
		}
		return conn.(*stdlib.Conn).Conn().SendBatch(c.context(), &batch).Close()
	})
}

func canPipeline(conn any) bool {
	_, ok := conn.(*stdlib.Conn)
	return ok
}
