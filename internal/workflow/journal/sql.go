package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// sqlStore is what the sqlite and postgres stores share. A commit is one row, and so one statement.
type sqlStore struct {
	db, leases *sql.DB // may be one
	deadline   deadline
	// lock takes the lease of the invocation with this serial number.
	lock func(ctx context.Context, serial int64) (session, error)
	// unleased is a condition on workflow_invocations that keeps out those known to be leased.
	unleased string
}

// session is a held lock, and the way to write under it.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Lost() <-chan struct{}
	Release()
}

const createTables = `
CREATE TABLE workflow_invocations (
	serial   %s,
	id       TEXT NOT NULL UNIQUE,
	workflow TEXT NOT NULL,
	due_at   BIGINT,
	record   TEXT NOT NULL
);
CREATE INDEX workflow_invocations_due ON workflow_invocations (due_at) WHERE due_at IS NOT NULL;
CREATE TABLE workflow_commits (
	invocation     BIGINT NOT NULL REFERENCES workflow_invocations (serial) ON DELETE CASCADE,
	first_position BIGINT NOT NULL,
	last_position  BIGINT NOT NULL,
	entries        TEXT NOT NULL,
	PRIMARY KEY (invocation, first_position)
);
CREATE TABLE workflow_format (version INTEGER NOT NULL);
INSERT INTO workflow_format VALUES (%d);`

// dialect holds the statements with which a database is set up.
type dialect struct {
	hasTables string // a query for one boolean
	exclusive string // keeps other processes from setting up, until the transaction ends
	prepare   string // runs before the tables are made
	serial    string // the type of a key that is never used twice
}

func (d dialect) setUp(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to undo after Commit
	if _, err := tx.ExecContext(ctx, d.exclusive); err != nil {
		return err
	}
	var exists bool
	if err := tx.QueryRowContext(ctx, d.hasTables).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		if _, err := tx.ExecContext(ctx, d.prepare+fmt.Sprintf(createTables, d.serial, formatVersion)); err != nil {
			return err
		}
	}
	var version int
	if err := tx.QueryRowContext(ctx, `SELECT version FROM workflow_format`).Scan(&version); err != nil {
		return err
	}
	if version > formatVersion {
		return fmt.Errorf("the database has format %d: %w", version, ErrNewer)
	}
	return tx.Commit()
}

func (s *sqlStore) Close() error { return errors.Join(s.db.Close(), s.leases.Close()) }

func dueAt(invocation Invocation) sql.NullInt64 {
	return sql.NullInt64{Int64: invocation.DueAt.UnixMilli(), Valid: !invocation.DueAt.IsZero()}
}

func (s *sqlStore) Create(ctx context.Context, invocation Invocation) error {
	if err := CheckID(invocation.ID); err != nil {
		return err
	}
	encoded, err := encodeRecord(invocation)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO workflow_invocations (id, workflow, due_at, record) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO NOTHING`
	values := []any{invocation.ID, invocation.Workflow, dueAt(invocation), string(encoded)}
	err = s.deadline.forBytes(len(encoded)).run(ctx, func(ctx context.Context) error {
		result, err := s.db.ExecContext(ctx, insert, values...)
		if err != nil {
			return err
		}
		if added, _ := result.RowsAffected(); added == 0 {
			return ErrExists
		}
		return nil
	})
	return about(invocation.ID, err)
}

func (s *sqlStore) Get(ctx context.Context, id string) (Invocation, error) {
	_, invocation, err := s.find(ctx, id)
	return invocation, err
}

func (s *sqlStore) find(ctx context.Context, id string) (serial int64, invocation Invocation, err error) {
	if err := CheckID(id); err != nil {
		return 0, invocation, err
	}
	var encoded []byte
	err = s.oneRow(ctx, `SELECT serial, record FROM workflow_invocations WHERE id = $1`, id, &serial, &encoded)
	if err == nil {
		invocation, err = decodeRecord(encoded)
	}
	return serial, invocation, about(id, err)
}

// oneRow scans an invocation's row into columns, or fails with ErrNotFound.
func (s *sqlStore) oneRow(ctx context.Context, query string, key any, columns ...any) error {
	err := s.deadline.run(ctx, func(ctx context.Context) error {
		return s.db.QueryRowContext(ctx, query, key).Scan(columns...)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// eachRow scans each row of a query into columns, and then calls use. The deadline is that of each row.
func (s *sqlStore) eachRow(ctx context.Context, d deadline, query string, args, columns []any, use func() error) error {
	return d.runInParts(ctx, func(ctx context.Context, progress func()) error {
		rows, err := s.db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			progress()
			if err := rows.Scan(columns...); err != nil {
				return err
			}
			if err := use(); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (s *sqlStore) List(ctx context.Context) (invocations []Invocation, err error) {
	var id string
	var encoded []byte
	const query = `SELECT id, record FROM workflow_invocations`
	err = s.eachRow(ctx, s.deadline, query, nil, []any{&id, &encoded}, func() error {
		invocation, err := decodeRecord(encoded)
		if err != nil {
			invocation = unreadable(id, about(id, err))
		}
		invocations = append(invocations, invocation)
		return nil
	})
	sortOldestFirst(invocations)
	return invocations, err
}

func (s *sqlStore) Entries(ctx context.Context, id string) (entries []Entry, err error) {
	serial, _, err := s.find(ctx, id)
	if err != nil {
		return nil, err
	}
	var first int
	var encoded []byte
	const query = `SELECT first_position, entries FROM workflow_commits WHERE invocation = $1 ORDER BY first_position`
	patient := s.deadline.forBytes(largestCommitBytes)
	err = s.eachRow(ctx, patient, query, []any{serial}, []any{&first, &encoded}, func() (err error) {
		entries, err = appendCommit(entries, first, encoded)
		return err
	})
	return entries, about(id, err)
}

func (s *sqlStore) Due(ctx context.Context, workflows []string, now time.Time) (ids []string, err error) {
	args, names := []any{now.UnixMilli()}, []string{"NULL"}
	for _, workflow := range workflows {
		args = append(args, workflow)
		names = append(names, fmt.Sprintf("$%d", len(args)))
	}
	query := fmt.Sprintf(`SELECT id FROM workflow_invocations WHERE due_at <= $1 AND workflow IN (%s) AND %s ORDER BY due_at, serial LIMIT %d`,
		strings.Join(names, ", "), s.unleased, maxDue)
	var id string
	err = s.eachRow(ctx, s.deadline, query, args, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

func (s *sqlStore) Acquire(ctx context.Context, id string) (Lease, error) {
	serial, _, err := s.find(ctx, id)
	if err != nil && !errors.Is(err, ErrDamaged) { // a damaged one can be deleted
		return nil, err
	}
	var held session
	err = s.deadline.run(ctx, func(ctx context.Context) (err error) {
		held, err = s.lock(ctx, serial)
		return err
	})
	if err != nil {
		return nil, about(id, err)
	}
	lease := &sqlLease{session: held, id: id, serial: serial}
	// The invocation may have been deleted before we had its lock.
	err = s.oneRow(ctx, `
		SELECT COALESCE((SELECT last_position FROM workflow_commits WHERE invocation = $1 ORDER BY first_position DESC LIMIT 1), 0)
		FROM workflow_invocations WHERE serial = $1`, serial, &lease.length)
	if err != nil {
		held.Release()
		return nil, about(id, err)
	}
	return lease, nil
}

type sqlLease struct {
	session
	id             string
	serial, length int64
	released       bool
}

func (l *sqlLease) write(ctx context.Context, statement string, args ...any) error {
	if l.released {
		return about(l.id, errors.New("its lease was released"))
	}
	_, err := l.ExecContext(ctx, statement, append([]any{l.serial}, args...)...)
	return about(l.id, err)
}

func (l *sqlLease) Append(ctx context.Context, entries []Entry) error {
	encoded, err := marshal(entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	last := l.length + int64(len(entries))
	if err := l.write(ctx, `INSERT INTO workflow_commits VALUES ($1, $2, $3, $4)`, l.length+1, last, string(encoded)); err != nil {
		return err
	}
	l.length = last
	return nil
}

func (l *sqlLease) Save(ctx context.Context, invocation Invocation) error {
	encoded, err := encodeRecord(invocation)
	if err != nil {
		return err
	}
	return l.write(ctx, `UPDATE workflow_invocations SET due_at = $2, record = $3 WHERE serial = $1`, dueAt(invocation), string(encoded))
}

func (l *sqlLease) Delete(ctx context.Context) error {
	return l.write(ctx, `DELETE FROM workflow_invocations WHERE serial = $1`)
}

func (l *sqlLease) Release() {
	if !l.released {
		l.released = true
		l.session.Release()
	}
}
