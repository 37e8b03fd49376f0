package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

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

// Dialect holds the statements with which a database is set up.
type Dialect struct {
	HasTables string // a query for one boolean
	Exclusive string // keeps other processes from setting up, until the transaction ends
	Prepare   string // runs before the tables are made
	Serial    string // the type of a key that is never used twice
}

// SetUp makes the tables of a new database, and refuses one of a newer format.
func (d Dialect) SetUp(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to undo after Commit
	if _, err := tx.ExecContext(ctx, d.Exclusive); err != nil {
		return err
	}
	var exists bool
	if err := tx.QueryRowContext(ctx, d.HasTables).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		_, err := tx.ExecContext(ctx, d.Prepare+fmt.Sprintf(createTables, d.Serial, journal.FormatVersion))
		if err != nil {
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
	return tx.Commit()
}
