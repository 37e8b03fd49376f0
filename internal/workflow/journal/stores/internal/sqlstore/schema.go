package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// createTables makes version 1, which a new database passes through too.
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
INSERT INTO workflow_format VALUES (1);`

// toVersion2 adds the columns that repeat a record, and the tables of messages and definitions.
const toVersion2 = `
ALTER TABLE workflow_invocations ADD COLUMN status TEXT NOT NULL DEFAULT 'damaged';
ALTER TABLE workflow_invocations ADD COLUMN started_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflow_invocations ADD COLUMN code TEXT NOT NULL DEFAULT '';
ALTER TABLE workflow_invocations ADD COLUMN seen BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflow_invocations ADD COLUMN posted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflow_invocations ADD COLUMN posted_bytes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX workflow_invocations_mail ON workflow_invocations (serial) WHERE posted > seen;
CREATE INDEX workflow_invocations_age ON workflow_invocations (started_at, id);
CREATE TABLE workflow_messages (
	invocation BIGINT NOT NULL REFERENCES workflow_invocations (serial) ON DELETE CASCADE,
	number     BIGINT NOT NULL,
	key        TEXT,
	message    TEXT NOT NULL,
	PRIMARY KEY (invocation, number),
	UNIQUE (invocation, key)
);
CREATE TABLE workflow_definitions (
	kind      TEXT NOT NULL,
	name      TEXT NOT NULL,
	stored_at BIGINT NOT NULL,
	value     TEXT NOT NULL,
	PRIMARY KEY (kind, name)
);
UPDATE workflow_format SET version = 2;`

// Dialect holds the statements with which a database is set up.
type Dialect struct {
	HasTables string // a query for one boolean
	Exclusive string // keeps other processes from setting up, until the transaction ends
	Prepare   string // runs before the tables are made
	Serial    string // the type of a key that is never used twice
}

// SetUp makes the tables of a new database, migrates an old one in one transaction,
// and refuses one of a newer format.
func (d Dialect) SetUp(ctx context.Context, db *sql.DB, deadline Deadline) error {
	return deadline.runInParts(ctx, func(ctx context.Context, progress func()) error {
		return InTransaction(ctx, db, func(tx *sql.Tx) error { return d.setUp(ctx, tx, progress) })
	})
}

func (d Dialect) setUp(ctx context.Context, tx *sql.Tx, progress func()) error {
	if _, err := tx.ExecContext(ctx, d.Exclusive); err != nil {
		return err
	}
	var exists bool
	if err := tx.QueryRowContext(ctx, d.HasTables).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		if _, err := tx.ExecContext(ctx, d.Prepare+fmt.Sprintf(createTables, d.Serial)); err != nil {
			return err
		}
	}
	var version int
	if err := tx.QueryRowContext(ctx, `SELECT version FROM workflow_format`).Scan(&version); err != nil {
		return err
	}
	if version > journal.FormatVersion {
		return fmt.Errorf("the database has format %d: %w", version, journal.ErrNewer)
	}
	if version == journal.FormatVersion {
		return nil
	}
	if err := migrate(ctx, tx, progress); err != nil {
		return fmt.Errorf("migrating the database to format 2: %w", err)
	}
	return nil
}

func migrate(ctx context.Context, tx *sql.Tx, progress func()) error {
	if _, err := tx.ExecContext(ctx, toVersion2); err != nil {
		return err
	}
	updates, err := repeatedColumns(ctx, tx, progress)
	if err != nil {
		return err
	}
	for _, values := range updates {
		progress()
		const update = `UPDATE workflow_invocations SET status = $2, started_at = $3 WHERE serial = $1`
		if _, err := tx.ExecContext(ctx, update, values...); err != nil {
			return err
		}
	}
	return nil
}

// repeatedColumns returns the serial, the status and the start of each record that can be read.
func repeatedColumns(ctx context.Context, tx *sql.Tx, progress func()) (updates [][]any, err error) {
	rows, err := tx.QueryContext(ctx, `SELECT serial, record FROM workflow_invocations`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		progress()
		var serial int64
		var encoded []byte
		if err := rows.Scan(&serial, &encoded); err != nil {
			return nil, err
		}
		if record, err := journal.DecodeRecord(encoded); err == nil {
			updates = append(updates, []any{serial, string(record.Status), record.StartedAt.UnixMilli()})
		}
	}
	return updates, rows.Err()
}
