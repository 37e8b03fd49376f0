package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	exampleURL   = "postgres://user:password@host/database"
	schemaFormat = 1
	// lockClass is the first key of our advisory locks. The second is a name's hash, or 0 for set-up.
	lockClass int32 = 0x6e736777

	// A call has callTimeout, and a second more for each bytesPerSecond that it moves.
	callTimeout    = 5 * time.Second
	bytesPerSecond = 1 << 20
)

// IF NOT EXISTS would want the right to create schemas even where an administrator has made this one.
// Bundles are kept as they are, because compressing one would take the server longer than storing it.
const createTables = `
	DO $$ BEGIN IF to_regnamespace('gateway') IS NULL THEN CREATE SCHEMA gateway; END IF; END $$;
	CREATE TABLE gateway.state (
		version integer NOT NULL, changes bigint NOT NULL, routing_changes bigint NOT NULL, routing bytea);
	CREATE TABLE gateway.functions (name text PRIMARY KEY, revision text NOT NULL, record text NOT NULL);
	CREATE TABLE gateway.bundles (name text, sha256 text, content bytea NOT NULL, PRIMARY KEY (name, sha256));
	ALTER TABLE gateway.bundles ALTER content SET STORAGE EXTERNAL;
	CREATE TABLE gateway.revoked (name text, variable text, PRIMARY KEY (name, variable));
	CREATE TABLE gateway.ticks (name text, line text, fired_at timestamptz NOT NULL, PRIMARY KEY (name, line));
	INSERT INTO gateway.state VALUES (1, 0, 0, NULL);`

// OpenPostgres opens the store in a database, and creates its tables if need be.
func OpenPostgres(ctx context.Context, url string) (*Postgres, error) {
	if url == "" {
		return nil, errors.New("DATABASE_URL is not set; set it to a URL such as " + exampleURL)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("DATABASE_URL is not valid; write it as " + exampleURL +
			", with special characters percent-encoded")
	}
	connection := config.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, callTimeout)
	connection.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // a pooler may not keep prepared statements
	connection.RuntimeParams["client_encoding"] = "UTF8"
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "nativesandbox")
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	p := &Postgres{pool: pool}
	if err := p.transact(ctx, 0, setUp); err != nil {
		pool.Close()
		return nil, err
	}
	return p, nil
}

func setUp(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, lockClass); err != nil {
		return err
	}
	var exists bool
	const hasTables = `SELECT count(*) > 0 FROM pg_tables WHERE schemaname = 'gateway' AND tablename = 'state'`
	if err := tx.QueryRow(ctx, hasTables).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		_, err := tx.Exec(ctx, createTables)
		return err
	}
	var format int
	if err := tx.QueryRow(ctx, `SELECT version FROM gateway.state`).Scan(&format); err != nil {
		return err
	}
	if format > schemaFormat {
		return fmt.Errorf("the schema gateway cannot be read: %w", ErrNewer)
	}
	return nil
}

func timeFor(bytes int) time.Duration {
	return callTimeout + time.Duration(bytes/bytesPerSecond)*time.Second
}

// run gives a call a deadline, because TCP cannot see a server or a proxy that is stuck.
func (p *Postgres) run(ctx context.Context, bytes int, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeFor(bytes))
	defer cancel()
	err := call(ctx)
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		p.pool.Reset() // the idle connections are likely to be as stuck
	}
	return fmt.Errorf("PostgreSQL: %w", err)
}

// transact runs statements in one transaction, which is on disk when it returns.
func (p *Postgres) transact(ctx context.Context, bytes int, statements func(context.Context, pgx.Tx) error) error {
	// The timeout frees the locks of a gateway that has gone silent.
	const settings = `SELECT set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`
	return p.run(ctx, bytes, func(ctx context.Context) error {
		// At a stricter level, a statement would not see what was committed while it waited for a lock.
		return pgx.BeginTxFunc(ctx, p.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, settings, fmt.Sprint(timeFor(bytes).Milliseconds())); err != nil {
				return err
			}
			return statements(ctx, tx)
		})
	})
}

// execute runs one statement that writes, and returns how many rows it changed.
func (p *Postgres) execute(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	err = p.transact(ctx, 0, func(ctx context.Context, tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, statement, args...)
		rows = tag.RowsAffected()
		return err
	})
	return rows, err
}
