// Package sqlstore is what the stores in SQL databases share. Each adds its dialect and its way to lock.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Store is a journal.Store in an SQL database. A commit is one row, and so one statement.
type Store struct {
	// DB is for all but the writes of leases, which may have LeaseDB to themselves. The two may be one.
	DB, LeaseDB *sql.DB
	Deadline    Deadline
	// Lock takes the lease of the invocation with this serial number, or fails with journal.ErrBusy.
	Lock func(ctx context.Context, serial int64) (Session, error)
	// Unleased is a condition on workflow_invocations that keeps out those known to be leased.
	Unleased string
}

func (s *Store) Close() error { return errors.Join(s.DB.Close(), s.LeaseDB.Close()) }

func dueAt(invocation journal.Invocation) sql.NullInt64 {
	return sql.NullInt64{Int64: invocation.DueAt.UnixMilli(), Valid: !invocation.DueAt.IsZero()}
}

func (s *Store) Create(ctx context.Context, invocation journal.Invocation) error {
	if err := journal.CheckID(invocation.ID); err != nil {
		return err
	}
	encoded, err := journal.EncodeRecord(invocation)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO workflow_invocations (id, workflow, due_at, record) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO NOTHING`
	values := []any{invocation.ID, invocation.Workflow, dueAt(invocation), string(encoded)}
	err = s.Deadline.ForBytes(len(encoded)).Run(ctx, func(ctx context.Context) error {
		result, err := s.DB.ExecContext(ctx, insert, values...)
		if err != nil {
			return err
		}
		if added, _ := result.RowsAffected(); added == 0 {
			return journal.ErrExists
		}
		return nil
	})
	return journal.About(invocation.ID, err)
}

func (s *Store) Get(ctx context.Context, id string) (journal.Invocation, error) {
	_, invocation, err := s.find(ctx, id)
	return invocation, err
}

func (s *Store) find(ctx context.Context, id string) (serial int64, invocation journal.Invocation, err error) {
	if err := journal.CheckID(id); err != nil {
		return 0, invocation, err
	}
	var encoded []byte
	err = s.oneRow(ctx, `SELECT serial, record FROM workflow_invocations WHERE id = $1`, id, &serial, &encoded)
	if err == nil {
		invocation, err = journal.DecodeRecord(encoded)
	}
	return serial, invocation, journal.About(id, err)
}

// oneRow scans an invocation's row into columns, or fails with ErrNotFound.
func (s *Store) oneRow(ctx context.Context, query string, key any, columns ...any) error {
	err := s.Deadline.Run(ctx, func(ctx context.Context) error {
		return s.DB.QueryRowContext(ctx, query, key).Scan(columns...)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return journal.ErrNotFound
	}
	return err
}

// eachRow scans each row of a query into columns, and then calls use. The deadline is that of each row.
func (s *Store) eachRow(ctx context.Context, d Deadline, query string, args, columns []any, use func() error) error {
	return d.runInParts(ctx, func(ctx context.Context, progress func()) error {
		rows, err := s.DB.QueryContext(ctx, query, args...)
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

func (s *Store) List(ctx context.Context) (invocations []journal.Invocation, err error) {
	var id string
	var encoded []byte
	const query = `SELECT id, record FROM workflow_invocations`
	err = s.eachRow(ctx, s.Deadline, query, nil, []any{&id, &encoded}, func() error {
		invocation, err := journal.DecodeRecord(encoded)
		if err != nil {
			invocation = journal.Unreadable(id, journal.About(id, err))
		}
		invocations = append(invocations, invocation)
		return nil
	})
	journal.SortOldestFirst(invocations)
	return invocations, err
}

func (s *Store) Entries(ctx context.Context, id string) (entries []journal.Entry, err error) {
	serial, _, err := s.find(ctx, id)
	if err != nil {
		return nil, err
	}
	var first int
	var encoded []byte
	const query = `SELECT first_position, entries FROM workflow_commits WHERE invocation = $1 ORDER BY first_position`
	patient := s.Deadline.ForBytes(largestCommitBytes)
	err = s.eachRow(ctx, patient, query, []any{serial}, []any{&first, &encoded}, func() (err error) {
		entries, err = journal.AppendCommit(entries, first, encoded)
		return err
	})
	return entries, journal.About(id, err)
}

func (s *Store) Due(ctx context.Context, workflows []string, now time.Time) (ids []string, err error) {
	args := []any{now.UnixMilli()}
	names := []string{"NULL"} // an empty list is not valid SQL
	for _, workflow := range workflows {
		args = append(args, workflow)
		names = append(names, fmt.Sprintf("$%d", len(args)))
	}
	query := fmt.Sprintf(`SELECT id FROM workflow_invocations WHERE due_at <= $1 AND workflow IN (%s) AND %s
		ORDER BY due_at, serial LIMIT %d`,
		strings.Join(names, ", "), s.Unleased, journal.MaxDue)
	var id string
	err = s.eachRow(ctx, s.Deadline, query, args, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}
