package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Postgres is a store in the schema "gateway" of a database, which gateways on many hosts can share.
//
// Each change also raises one counter, whose row lock puts the changes in order. Gateways poll that counter.
// They hold no session's state, so they work through a pooler, and miss nothing while they are cut off.
type Postgres struct {
	pool *pgxpool.Pool

	mu       sync.Mutex
	stamps   Stamps
	stampsAt string // the counter that they are of
}

// Close closes the connections.
func (p *Postgres) Close() { p.pool.Close() }

// Stamps reads one row, unless something has changed.
func (p *Postgres) Stamps(ctx context.Context) (Stamps, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.run(ctx, 0, func(ctx context.Context) error {
		var counter string
		fresh := Stamps{Functions: map[string]string{}}
		const state = `SELECT changes::text, routing_changes::text FROM gateway.state`
		if err := p.pool.QueryRow(ctx, state).Scan(&counter, &fresh.Routing); err != nil {
			return err
		}
		if counter == p.stampsAt {
			return nil
		}
		var name, revision string
		rows, _ := p.pool.Query(ctx, `SELECT name, revision FROM gateway.functions`) // ForEachRow reports the error
		_, err := pgx.ForEachRow(rows, []any{&name, &revision}, func() error {
			fresh.Functions[name] = revision
			return nil
		})
		if err == nil {
			p.stamps = fresh
			p.stampsAt = counter
		}
		return err
	})
	return p.stamps, err
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Read makes one query, however many the names.
func (p *Postgres) Read(ctx context.Context, names ...string) (entries map[string]Entry, err error) {
	const usualRecord = 8 << 10
	err = p.run(ctx, len(names)*usualRecord, func(ctx context.Context) (err error) {
		entries, err = readEntries(ctx, p.pool, names)
		return err
	})
	return entries, err
}

func readEntries(ctx context.Context, db querier, names []string) (map[string]Entry, error) {
	entries := make(map[string]Entry, len(names))
	for _, name := range names {
		entries[name] = Entry{}
	}
	var name string
	var encoded []byte
	rows, _ := db.Query(ctx, `SELECT name, record FROM gateway.functions WHERE name = ANY($1)`, names)
	_, err := pgx.ForEachRow(rows, []any{&name, &encoded}, func() error {
		entries[name] = decodeEntry("its row in gateway.functions", encoded)
		return nil
	})
	return entries, err
}

// Bundle reads a bundle's row.
func (p *Postgres) Bundle(ctx context.Context, name string, version *Version) (content []byte, err error) {
	err = p.run(ctx, version.Bytes, func(ctx context.Context) error {
		const query = `SELECT content FROM gateway.bundles WHERE name = $1 AND sha256 = $2`
		return p.pool.QueryRow(ctx, query, name, version.SHA256).Scan(&content)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNoBundle
	}
	return content, err
}

// change runs statements that send some bytes, and counts the change.
func (p *Postgres) change(
	ctx context.Context, name string, bytes int, statements func(context.Context, pgx.Tx) error,
) error {
	return p.transact(ctx, bytes, func(ctx context.Context, tx pgx.Tx) error {
		const lockName = `SELECT pg_advisory_xact_lock($1, hashtext($2))`
		if _, err := tx.Exec(ctx, lockName, lockClass, name); err != nil {
			return err
		}
		if err := statements(ctx, tx); err != nil {
			return err
		}
		// Last, so that a long upload keeps no other function's change waiting.
		_, err := tx.Exec(ctx, `UPDATE gateway.state SET changes = changes + 1`)
		return err
	})
}

// Change waits for its approval first, so that no transaction is open while a function loads.
func (p *Postgres) Change(ctx context.Context, name string, change Change) (r *Record, err error) {
	if err := change.approve(); err != nil {
		return nil, err
	}
	var refused error
	err = p.change(ctx, name, len(change.Bundle), func(ctx context.Context, tx pgx.Tx) error {
		stored, err := readEntries(ctx, tx, []string{name})
		if err != nil {
			return err
		}
		r, refused = change.apply(stored[name])
		if refused != nil {
			return refused
		}
		return writeRecord(ctx, tx, name, r, change.Bundle)
	})
	if refused != nil {
		return nil, refused
	}
	return r, err
}

func writeRecord(ctx context.Context, tx pgx.Tx, name string, r *Record, bundle []byte) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO gateway.functions VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, record = excluded.record`,
		name, r.Revision, string(encoded))
	batch.Queue(`DELETE FROM gateway.bundles WHERE name = $1 AND sha256 <> ALL($2)`, name, r.digests())
	if bundle != nil {
		batch.Queue(`INSERT INTO gateway.bundles VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			name, r.Find(r.Serving).SHA256, bundle)
	}
	return tx.SendBatch(ctx, batch).Close()
}

// Remove removes all of a function's rows but those of its revoked grants.
func (p *Postgres) Remove(ctx context.Context, name string) error {
	return p.change(ctx, name, 0, func(ctx context.Context, tx pgx.Tx) error {
		batch := &pgx.Batch{}
		batch.Queue(`DELETE FROM gateway.functions WHERE name = $1`, name)
		batch.Queue(`DELETE FROM gateway.bundles WHERE name = $1`, name)
		batch.Queue(`DELETE FROM gateway.ticks WHERE name = $1`, name)
		return tx.SendBatch(ctx, batch).Close()
	})
}

// Routing reads the table of hosts.
func (p *Postgres) Routing(ctx context.Context) (table []byte, place string, err error) {
	err = p.run(ctx, 0, func(ctx context.Context) error {
		return p.pool.QueryRow(ctx, `SELECT routing FROM gateway.state`).Scan(&table)
	})
	return table, "postgres", err
}

// SaveRouting replaces the table of hosts.
func (p *Postgres) SaveRouting(ctx context.Context, table []byte) error {
	const update = `UPDATE gateway.state SET routing = $1, routing_changes = routing_changes + 1, changes = changes + 1`
	_, err := p.execute(ctx, update, table)
	return err
}

// Revoked reads a function's rows of gateway.revoked.
func (p *Postgres) Revoked(ctx context.Context, name string) (variables []string, place string, err error) {
	err = p.run(ctx, 0, func(ctx context.Context) (err error) {
		rows, _ := p.pool.Query(ctx, `SELECT variable FROM gateway.revoked WHERE name = $1 ORDER BY 1`, name)
		variables, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return variables, fmt.Sprintf("the rows of gateway.revoked WHERE name = '%s'", name), err
}

// Revoke adds to the variables that were revoked earlier.
func (p *Postgres) Revoke(ctx context.Context, name string, variables []string) error {
	const insert = `INSERT INTO gateway.revoked SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING`
	_, err := p.execute(ctx, insert, name, variables)
	return err
}

// ClaimTick moves the line's time on, which only one of the callers can.
func (p *Postgres) ClaimTick(ctx context.Context, name, line string, at time.Time) (bool, error) {
	const claim = `INSERT INTO gateway.ticks VALUES ($1, $2, $3)
		ON CONFLICT (name, line) DO UPDATE SET fired_at = excluded.fired_at WHERE ticks.fired_at < excluded.fired_at`
	rows, err := p.execute(ctx, claim, name, line, at)
	return err == nil && rows == 1, err
}
