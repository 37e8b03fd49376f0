package sqlstore

import (
	"context"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func (s *Store) execute(ctx context.Context, statement string, args ...any) error {
	return s.Deadline.ForBytes(sizeOf(args)).Run(ctx, func(ctx context.Context) error {
		_, err := s.DB.ExecContext(ctx, statement, args...)
		return err
	})
}

func (s *Store) Define(ctx context.Context, kind, name string, value []byte) error {
	if err := journal.CheckID(name); err != nil {
		return err
	}
	const upsert = `INSERT INTO workflow_definitions VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind, name) DO UPDATE SET stored_at = excluded.stored_at, value = excluded.value`
	return s.execute(ctx, upsert, kind, name, time.Now().UnixMilli(), string(value))
}

func (s *Store) Definition(ctx context.Context, kind, name string) (value []byte, err error) {
	if journal.CheckID(name) != nil {
		return nil, journal.ErrUndefined
	}
	found := false
	const query = `SELECT value FROM workflow_definitions WHERE kind = $1 AND name = $2`
	patient := s.Deadline.ForBytes(largestCommitBytes)
	err = s.eachRow(ctx, patient, query, []any{kind, name}, []any{&value}, func() error {
		found = true
		return nil
	})
	if err == nil && !found {
		return nil, journal.ErrUndefined
	}
	return value, err
}

func (s *Store) Defined(ctx context.Context, kind string) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	var name string
	var storedAt int64
	const query = `SELECT name, stored_at FROM workflow_definitions WHERE kind = $1`
	err := s.eachRow(ctx, s.Deadline, query, []any{kind}, []any{&name, &storedAt}, func() error {
		times[name] = time.UnixMilli(storedAt)
		return nil
	})
	return times, err
}

func (s *Store) Undefine(ctx context.Context, kind, name string) error {
	return s.execute(ctx, `DELETE FROM workflow_definitions WHERE kind = $1 AND name = $2`, kind, name)
}
