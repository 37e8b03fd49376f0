package journal

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // needs no cgo
)

// sqliteTimeout leaves room for the minute that SQLite itself waits for another writer.
const sqliteTimeout = 2 * time.Minute

var sqliteDialect = dialect{
	hasTables: `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'workflow_format'`,
	exclusive: `SELECT 1`, // _txlock=immediate has taken the write lock
	serial:    `INTEGER PRIMARY KEY AUTOINCREMENT`,
}

// openSQLite opens dir/workflows.db. A lease is a lock on the byte of dir/workflows.leases
// whose offset is the invocation's serial number. Byte 0 is held while opening.
func openSQLite(ctx context.Context, dir string) (Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = makeDir(dir)
	}
	if err != nil {
		return nil, err
	}
	leases := filepath.Join(dir, "workflows.leases")
	// SQLite fails rather than waits when two processes both switch a new file to WAL.
	opening, err := lockByte(leases, 0)
	for errors.Is(err, ErrBusy) && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
		opening, err = lockByte(leases, 0)
	}
	if err != nil {
		return nil, err
	}
	defer unlock(opening)

	source := url.URL{Scheme: "file", Path: filepath.Join(dir, "workflows.db"), RawQuery: url.Values{
		"_pragma": {"busy_timeout(60000)", "journal_mode(wal)", "synchronous(full)", "foreign_keys(on)"},
		"_txlock": {"immediate"},
	}.Encode()}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // writers queue here rather than poll in SQLite's busy handler
	if err := sqliteDialect.setUp(ctx, db); err != nil {
		db.Close()
		return nil, err
	}
	return &sqlStore{
		db: db, leases: db, unleased: "TRUE", deadline: deadline{timeout: sqliteTimeout},
		lock: func(_ context.Context, serial int64) (session, error) {
			lock, err := lockByte(leases, serial)
			return sqliteSession{db, lock}, err
		},
	}, nil
}

type sqliteSession struct {
	*sql.DB
	lock *os.File
}

func (sqliteSession) Lost() <-chan struct{} { return nil }

func (s sqliteSession) Release() { unlock(s.lock) }
