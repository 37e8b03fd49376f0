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
	// DB is for all but the writes of leases, which go through their sessions.
	DB       *sql.DB
	Deadline Deadline
	// Lock takes the lease of the invocation with this serial number, or fails with journal.ErrBusy.
	Lock func(ctx context.Context, serial int64) (Session, error)
	// Unleased is a condition on workflow_invocations that keeps out those known to be leased.
	Unleased string
	// CloseSessions, if set, ends every lease.
	CloseSessions func()
}

func (s *Store) Close() error {
	if s.CloseSessions != nil {
		s.CloseSessions()
	}
	return s.DB.Close()
}

// columnsOf returns due_at, status, started_at, code, seen and record. All but the last repeat the record, for queries.
func columnsOf(invocation journal.Invocation) ([]any, error) {
	encoded, err := journal.EncodeRecord(invocation)
	dueAt := sql.NullInt64{Int64: invocation.DueAt.UnixMilli(), Valid: !invocation.DueAt.IsZero()}
	startedAt := invocation.StartedAt.UnixMilli()
	return []any{dueAt, string(invocation.Status), startedAt, invocation.Code, invocation.Seen, string(encoded)}, err
}

func (s *Store) Create(ctx context.Context, invocation journal.Invocation) error {
	if err := journal.CheckID(invocation.ID); err != nil {
		return err
	}
	columns, err := columnsOf(invocation)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO workflow_invocations (id, workflow, due_at, status, started_at, code, seen, record)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO NOTHING`
	values := append([]any{invocation.ID, invocation.Workflow}, columns...)
	err = s.Deadline.ForBytes(sizeOf(values)).Run(ctx, func(ctx context.Context) error {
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

func (s *Store) List(ctx context.Context, query journal.Query) (invocations []journal.Invocation, err error) {
	var id string
	var startedAt int64
	var encoded []byte
	statement, args := selecting(query)
	err = s.eachRow(ctx, s.Deadline, statement, args, []any{&id, &startedAt, &encoded}, func() error {
		invocation, err := journal.DecodeRecord(encoded)
		if err != nil {
			invocation = journal.Unreadable(id, journal.About(id, err))
			invocation.StartedAt = time.UnixMilli(startedAt).UTC() // its place among the pages
		}
		invocations = append(invocations, invocation)
		return nil
	})
	return invocations, err
}

// selecting returns the statement that answers a query.
func selecting(query journal.Query) (statement string, args []any) {
	statement = `SELECT id, started_at, record FROM workflow_invocations WHERE TRUE`
	require := func(column, value string) {
		if value != "" {
			args = append(args, value)
			statement += fmt.Sprintf(` AND %s = $%d`, column, len(args))
		}
	}
	require("status", string(query.Status))
	require("workflow", query.Workflow)
	require("code", query.Code)
	if query.After.ID != "" {
		args = append(args, query.After.StartedAt, query.After.ID)
		statement += fmt.Sprintf(` AND (started_at, id) > ($%d, $%d)`, len(args)-1, len(args))
	}
	statement += ` ORDER BY started_at, id`
	if query.Limit > 0 {
		statement += fmt.Sprintf(` LIMIT %d`, query.Limit)
	}
	return statement, args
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
	query := fmt.Sprintf(`SELECT id FROM workflow_invocations
		WHERE (due_at <= $1 OR posted > seen) AND workflow IN (%s) AND %s
		ORDER BY COALESCE(due_at, 0), serial LIMIT %d`,
		strings.Join(names, ", "), s.Unleased, journal.MaxDue)
	var id string
	err = s.eachRow(ctx, s.Deadline, query, args, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}
