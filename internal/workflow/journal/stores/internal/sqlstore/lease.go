package sqlstore

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Session is a held lock, and the way to write under it.
type Session interface {
	// Commit returns once the statement is durable. It cannot be abandoned, or it could take effect after Release.
	Commit(statement Statement) error
	Lost() <-chan struct{}
	Release()
}

func (s *Store) Acquire(ctx context.Context, id string) (journal.Lease, error) {
	serial, _, err := s.find(ctx, id)
	if err != nil && !errors.Is(err, journal.ErrDamaged) { // a damaged one can be deleted
		return nil, err
	}
	var held Session
	err = s.Deadline.Run(ctx, func(ctx context.Context) (err error) {
		held, err = s.Lock(ctx, serial)
		return err
	})
	if err != nil {
		return nil, journal.About(id, err)
	}
	lease := &sqlLease{Session: held, id: id, serial: serial}
	// The invocation may have been deleted before we had its lock.
	const length = `SELECT COALESCE((
			SELECT last_position FROM workflow_commits WHERE invocation = $1 ORDER BY first_position DESC LIMIT 1
		), 0) FROM workflow_invocations WHERE serial = $1`
	if err := s.oneRow(ctx, length, serial, &lease.length); err != nil {
		held.Release()
		return nil, journal.About(id, err)
	}
	return lease, nil
}

type sqlLease struct {
	Session
	id             string
	serial, length int64
	released       bool
}

func (l *sqlLease) write(ctx context.Context, statement string, args ...any) error {
	if l.released {
		return journal.About(l.id, errors.New("its lease was released"))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := l.Commit(Statement{Query: statement, Args: append([]any{l.serial}, args...)})
	return journal.About(l.id, err)
}

func (l *sqlLease) Append(ctx context.Context, entries []journal.Entry) error {
	encoded, err := journal.EncodeCommit(entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	last := l.length + int64(len(entries))
	const insert = `INSERT INTO workflow_commits VALUES ($1, $2, $3, $4)`
	if err := l.write(ctx, insert, l.length+1, last, string(encoded)); err != nil {
		return err
	}
	l.length = last
	return nil
}

func (l *sqlLease) Save(ctx context.Context, invocation journal.Invocation) error {
	columns, err := columnsOf(invocation)
	if err != nil {
		return err
	}
	const update = `UPDATE workflow_invocations
		SET due_at = $2, status = $3, started_at = $4, code = $5, seen = $6, record = $7 WHERE serial = $1`
	return l.write(ctx, update, columns...)
}

func (l *sqlLease) Delete(ctx context.Context) error {
	return l.write(ctx, `DELETE FROM workflow_invocations WHERE serial = $1`)
}

func (l *sqlLease) Release() {
	if !l.released {
		l.released = true
		l.Session.Release()
	}
}
