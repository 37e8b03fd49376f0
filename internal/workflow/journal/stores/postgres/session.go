package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/sqlstore"
)

// session is a connection that holds an advisory lock.
type session struct {
	deadline   sqlstore.Deadline // its timeout is also the lease's
	lost, stop chan struct{}

	mu   sync.Mutex // a connection runs one statement at a time
	conn *sql.Conn
}

func lock(ctx context.Context, db *sql.DB, key int64, deadline sqlstore.Deadline) (sqlstore.Session, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, deadline: deadline, lost: make(chan struct{}), stop: make(chan struct{})}
	var locked bool
	const tryLock = `SELECT pg_try_advisory_lock($1), set_config('idle_session_timeout', $2, false)`
	err = conn.QueryRowContext(ctx, tryLock, key, fmt.Sprint(deadline.Timeout.Milliseconds())).
		Scan(&locked, new(string))
	if err == nil && !locked {
		err = journal.ErrBusy
	}
	if err != nil {
		s.Release()
		return nil, err
	}
	go s.heartbeat()
	return s, nil
}

func (s *session) heartbeat() {
	ticker := time.NewTicker(s.deadline.Timeout / 5)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			if _, err := s.ExecContext(context.Background(), `SELECT 1`); err != nil {
				// The server may have noticed a stuck proxy, and hung up, before our own deadline came.
				s.deadline.DropIdleConnections()
				close(s.lost)
				return
			}
		}
	}
}

func (s *session) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := 0
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			size += len(text)
		}
	}
	var result sql.Result
	err := s.deadline.ForBytes(size).Run(ctx, func(ctx context.Context) (err error) {
		result, err = s.conn.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

func (s *session) Lost() <-chan struct{} { return s.lost }

func (s *session) Release() {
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
