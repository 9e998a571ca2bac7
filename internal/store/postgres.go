package store

import (
	"context"
	"database/sql/driver"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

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
	// Jobs rely on seeing all that was committed before the head was locked.
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	writer := config.Copy()
	// A node that freezes while it holds the head must not stop the others for long.
	writer.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(patience.Milliseconds(), 10)
	durable := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false)
			WHERE current_setting('synchronous_commit') <> 'remote_apply'`)
		return err
	})
	return stdlib.GetConnector(*config), stdlib.GetConnector(*writer, durable), nil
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
