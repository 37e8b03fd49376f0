package journal

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	defaultLeaseTimeout = 15 * time.Second
	connectTimeout      = 10 * time.Second
	// Our advisory locks are lockBase plus a serial number; lockBase itself guards set-up.
	lockBase int64 = 0x6e73 << 48
)

var postgresDialect = dialect{
	hasTables: `SELECT count(*) > 0 FROM pg_tables WHERE schemaname = 'tide' AND tablename = 'workflow_format'`,
	exclusive: fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, lockBase),
	// IF NOT EXISTS would want the right to create schemas even where an administrator has made this one.
	prepare: `DO $$ BEGIN IF to_regnamespace('tide') IS NULL THEN CREATE SCHEMA tide; END IF; END $$;`,
	serial:  `BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY`,
}

// openPostgres opens the schema "tide". A lease is an advisory lock, and its writes go through
// the connection that holds the lock. So a holder that has lost its lease cannot write, and
// no clock decides who holds it: the server frees the lock when the connection closes or goes silent.
func openPostgres(ctx context.Context, url string, leaseTimeout time.Duration) (Store, error) {
	if url == "" {
		return nil, errors.New("DATABASE_URL is not set; set it to a URL such as postgres://user:password@host/database")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("DATABASE_URL is not valid; write it as postgres://user:password@host/database, with special characters percent-encoded")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	delete(config.RuntimeParams, "search_path") // see prepareSession
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "nativesandbox")
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(prepareSession))
	bound := deadline{timeout: cmp.Or(leaseTimeout, defaultLeaseTimeout)}
	// The first connection keeps all of its own time, which the URL may have raised.
	opening := deadline{timeout: config.ConnectTimeout + bound.timeout}
	err = opening.run(ctx, func(ctx context.Context) error { return postgresDialect.setUp(ctx, db) })
	if err != nil {
		db.Close()
		return nil, err
	}
	db.SetMaxOpenConns(idleConnections)
	db.SetMaxIdleConns(idleConnections)
	// Leases have a pool of their own, so that however many are held, readers still get a connection.
	leases := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(prepareSession))
	leases.SetMaxIdleConns(idleConnections)
	bound.pools = []*sql.DB{db, leases}
	return &sqlStore{
		db: db, leases: leases, deadline: bound,
		lock: func(ctx context.Context, serial int64) (session, error) {
			return lockPostgres(ctx, leases, lockBase+serial, bound)
		},
		unleased: fmt.Sprintf(`serial + %d NOT IN (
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

type postgresSession struct {
	deadline   deadline // its timeout is also the lease's
	lost, stop chan struct{}

	mu   sync.Mutex // a connection runs one statement at a time
	conn *sql.Conn
}

func lockPostgres(ctx context.Context, db *sql.DB, key int64, bound deadline) (session, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &postgresSession{conn: conn, deadline: bound, lost: make(chan struct{}), stop: make(chan struct{})}
	var locked bool
	err = conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock($1), set_config('idle_session_timeout', $2, false)`,
		key, fmt.Sprint(bound.timeout.Milliseconds())).Scan(&locked, new(string))
	if err == nil && !locked {
		err = ErrBusy
	}
	if err != nil {
		s.Release()
		return nil, err
	}
	go s.heartbeat()
	return s, nil
}

func (s *postgresSession) heartbeat() {
	ticker := time.NewTicker(s.deadline.timeout / 5)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			if _, err := s.ExecContext(context.Background(), `SELECT 1`); err != nil {
				// The server may have noticed a stuck proxy, and hung up, before our own deadline came.
				s.deadline.dropIdleConnections()
				close(s.lost)
				return
			}
		}
	}
}

func (s *postgresSession) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := 0
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			size += len(text)
		}
	}
	var result sql.Result
	err := s.deadline.forBytes(size).run(ctx, func(ctx context.Context) (err error) {
		result, err = s.conn.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

func (s *postgresSession) Lost() <-chan struct{} { return s.lost }

func (s *postgresSession) Release() {
	close(s.stop)
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	if _, err := s.conn.ExecContext(ctx, `SELECT pg_advisory_unlock_all(); RESET idle_session_timeout`); err != nil {
		// A connection that may still hold the lock must not go back to the pool.
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	s.conn.Close()
}
