package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/sqlstore"
)

var errSessionEnded = errors.New("the connection to the database was lost, and the lease with it")

// leases gives out a store's leases, all on one session until that is lost.
type leases struct {
	config   *pgx.ConnConfig
	deadline sqlstore.Deadline // its timeout is also that of a lease

	mu      sync.Mutex
	current *session
}

func (l *leases) lock(ctx context.Context, serial int64) (sqlstore.Session, error) {
	s, err := l.session(ctx)
	if err != nil {
		return nil, err
	}
	// The server would grant a session a lock that it already has.
	key := lockBase + serial
	if _, isHeld := s.held.LoadOrStore(key, true); isHeld {
		return nil, journal.ErrBusy
	}
	var locked bool
	err = s.Commit(sqlstore.Statement{Query: `SELECT pg_try_advisory_lock($1)`, Args: []any{key}, Result: &locked})
	if err == nil && !locked {
		err = journal.ErrBusy
	}
	if err != nil {
		s.held.Delete(key)
		return nil, err
	}
	return lease{s, key}, nil
}

func (l *leases) session(ctx context.Context) (*session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && l.current.alive.Err() == nil {
		return l.current, nil
	}
	s, err := connect(ctx, l.config, l.deadline)
	if err == nil {
		l.current = s
	}
	return s, err
}

func (l *leases) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.close()
	}
}

// session is a connection that holds advisory locks, and makes the writes under them.
type session struct {
	sqlstore.Group
	held  sync.Map // of the locks' keys
	alive context.Context
	end   context.CancelFunc

	mu   sync.Mutex
	conn *pgx.Conn
}

func connect(ctx context.Context, config *pgx.ConnConfig, deadline sqlstore.Deadline) (*session, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	err = prepareSession(ctx, conn)
	if err == nil {
		const limitSilence = `SET idle_session_timeout = %[1]d; SET idle_in_transaction_session_timeout = %[1]d`
		_, err = conn.Exec(ctx, fmt.Sprintf(limitSilence, deadline.Timeout.Milliseconds()))
	}
	if err != nil {
		conn.Close(ctx)
		return nil, err
	}
	s := &session{conn: conn}
	s.alive, s.end = context.WithCancel(context.Background())
	s.Deadline = deadline
	s.Write = s.write
	go s.heartbeat()
	return s, nil
}

// write sends statements in one round trip. After a failure nobody knows which locks are held, so the session ends.
func (s *session) write(ctx context.Context, statements []sqlstore.Statement) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return errSessionEnded
	}
	var batch pgx.Batch
	for _, statement := range statements {
		queued := batch.Queue(statement.Query, statement.Args...)
		if statement.Result != nil {
			queued.QueryRow(func(row pgx.Row) error { return row.Scan(statement.Result) })
		}
	}
	err := s.conn.SendBatch(ctx, &batch).Close()
	if err != nil {
		// The server may have noticed a stuck proxy, and hung up, before our own deadline came.
		s.Deadline.DropIdleConnections()
		s.closeLocked()
	}
	return err
}

func (s *session) heartbeat() {
	ticker := time.NewTicker(s.Deadline.Timeout / 5)
	defer ticker.Stop()
	for {
		select {
		case <-s.alive.Done():
			return
		case <-ticker.C:
			_ = s.Commit(sqlstore.Statement{Query: `SELECT 1`}) // a failure ends the session
		}
	}
}

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeLocked()
}

func (s *session) closeLocked() {
	s.end()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.conn.Close(ctx)
}

// lease is one advisory lock of a session.
type lease struct {
	*session
	key int64
}

func (l lease) Lost() <-chan struct{} { return l.alive.Done() }

func (l lease) Release() {
	// A failure ends the session, which frees the lock too.
	_ = l.Commit(sqlstore.Statement{Query: `SELECT pg_advisory_unlock($1)`, Args: []any{l.key}})
	l.held.Delete(l.key)
}
