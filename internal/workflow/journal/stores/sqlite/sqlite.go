// Package sqlite keeps journals in one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/disk"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/sqlstore"
	_ "modernc.org/sqlite" // needs no cgo
)

// callTimeout leaves room for the minute that SQLite itself waits for another writer.
const callTimeout = 2 * time.Minute

var dialect = sqlstore.Dialect{
	HasTables: `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'workflow_format'`,
	Exclusive: `SELECT 1`, // _txlock=immediate has taken the write lock
	Serial:    `INTEGER PRIMARY KEY AUTOINCREMENT`,
}

// Open opens dir/workflows.db. A lease is a lock on the byte of dir/workflows.leases
// whose offset is the invocation's serial number. Byte 0 is held while opening.
func Open(ctx context.Context, dir string) (journal.Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := disk.MakeFolder(dir); err != nil {
		return nil, err
	}
	leases := filepath.Join(dir, "workflows.leases")
	opening, err := lockOpening(ctx, leases)
	if err != nil {
		return nil, err
	}
	defer disk.Unlock(opening)

	settings := url.Values{
		"_pragma": {"busy_timeout(60000)", "journal_mode(wal)", "synchronous(full)", "foreign_keys(on)"},
		"_txlock": {"immediate"},
	}
	source := url.URL{Scheme: "file", Path: filepath.Join(dir, "workflows.db"), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // writers queue here rather than poll in SQLite's busy handler
	deadline := sqlstore.Deadline{Timeout: callTimeout}
	if err := dialect.SetUp(ctx, db, deadline); err != nil {
		db.Close()
		return nil, err
	}
	group := &sqlstore.Group{
		Deadline: deadline,
		Write: func(ctx context.Context, statements []sqlstore.Statement) error {
			return writeTogether(ctx, db, statements)
		},
	}
	return &sqlstore.Store{
		DB:       db,
		Deadline: deadline,
		Unleased: "TRUE",
		Lock: func(_ context.Context, serial int64) (sqlstore.Session, error) {
			lock, err := disk.LockByte(leases, serial)
			return session{group, lock}, err
		},
	}, nil
}

func writeTogether(ctx context.Context, db *sql.DB, statements []sqlstore.Statement) error {
	return sqlstore.InTransaction(ctx, db, func(tx *sql.Tx) error {
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement.Query, statement.Args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// lockOpening waits for its turn, because SQLite fails when two processes both switch a new file to WAL.
func lockOpening(ctx context.Context, leases string) (*os.File, error) {
	for {
		lock, err := disk.LockByte(leases, 0)
		if !errors.Is(err, journal.ErrBusy) || ctx.Err() != nil {
			return lock, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

type session struct {
	*sqlstore.Group
	lock *os.File
}

func (session) Lost() <-chan struct{} { return nil }

func (s session) Release() { disk.Unlock(s.lock) }
