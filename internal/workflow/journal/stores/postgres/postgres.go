// Package postgres keeps journals in a PostgreSQL database, which servers on many hosts can share.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/sqlstore"
)

const (
	exampleURL          = "postgres://user:password@host/database"
	defaultLeaseTimeout = 15 * time.Second
	connectTimeout      = 10 * time.Second
	// Our advisory locks are lockBase plus a serial number; lockBase itself guards set-up.
	lockBase int64 = 0x6e73 << 48
)

var dialect = sqlstore.Dialect{
	HasTables: `SELECT count(*) > 0 FROM pg_tables WHERE schemaname = 'tide' AND tablename = 'workflow_format'`,
	Exclusive: fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, lockBase),
	// IF NOT EXISTS would want the right to create schemas even where an administrator has made this one.
	Prepare: `DO $$ BEGIN IF to_regnamespace('tide') IS NULL THEN CREATE SCHEMA tide; END IF; END $$;`,
	Serial:  `BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY`,
}

// Open opens the schema "tide". A lease is an advisory lock, and its writes go through
// the connection that holds the lock. So a holder that has lost its lease cannot write, and
// no clock decides who holds it: the server frees the lock when the connection closes or goes silent.
func Open(ctx context.Context, url string, leaseTimeout time.Duration) (journal.Store, error) {
	if url == "" {
		return nil, errors.New("DATABASE_URL is not set; set it to a URL such as " + exampleURL)
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("DATABASE_URL is not valid; write it as " + exampleURL +
			", with special characters percent-encoded")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	delete(config.RuntimeParams, "search_path") // see prepareSession
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "nativesandbox")
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(prepareSession))
	deadline := sqlstore.Deadline{Timeout: cmp.Or(leaseTimeout, defaultLeaseTimeout)}
	// The first connection keeps all of its own time, which the URL may have raised.
	opening := sqlstore.Deadline{Timeout: config.ConnectTimeout + deadline.Timeout}
	if err := dialect.SetUp(ctx, db, opening); err != nil {
		db.Close()
		return nil, err
	}
	db.SetMaxOpenConns(sqlstore.IdleConnections)
	db.SetMaxIdleConns(sqlstore.IdleConnections)
	deadline.Pools = []*sql.DB{db}
	leases := &leases{config: config, deadline: deadline}
	return &sqlstore.Store{
		DB:            db,
		Deadline:      deadline,
		Lock:          leases.lock,
		CloseSessions: leases.close,
		Unleased: fmt.Sprintf(`serial + %d NOT IN (
			SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`, lockBase),
	}, nil
}

// prepareSession chooses the schema, which a pooler would refuse or drop as a start-up parameter.
// It also overrides a default of asynchronous commits, and keeps any stricter one.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	// The pool also connects in the background, where no call's deadline applies.
	ctx, cancel := context.WithTimeout(ctx, conn.Config().ConnectTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, `SET search_path = tide;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	if err != nil {
		conn.Close(ctx)
	}
	return err
}
