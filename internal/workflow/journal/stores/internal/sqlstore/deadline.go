package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

const (
	// slowestBytesPerSecond is the rate at which a large commit is given time to travel.
	slowestBytesPerSecond = 1 << 20
	// largestCommitBytes is about the most that a workflow can commit at once.
	largestCommitBytes = 100 << 20
	// IdleConnections is how many connections a pool keeps open.
	IdleConnections = 4
)

var errStalled = errors.New("the database did not answer")

// Deadline bounds the calls to a database. A driver waits for as long as its context
// lets it, and TCP cannot see a proxy that has stopped passing things on.
type Deadline struct {
	Timeout time.Duration
	// Pools lose their idle connections when a call stalls, since those are probably stuck too.
	Pools []*sql.DB
}

// ForBytes returns the deadline of a call that moves so many bytes.
func (d Deadline) ForBytes(size int) Deadline {
	d.Timeout += time.Duration(size/slowestBytesPerSecond) * time.Second
	return d
}

// Run ends a call that takes longer than the timeout.
func (d Deadline) Run(ctx context.Context, call func(context.Context) error) error {
	return d.runInParts(ctx, func(ctx context.Context, _ func()) error { return call(ctx) })
}

// runInParts is Run for a call of any length, whose time starts again whenever it reports progress.
func (d Deadline) runInParts(ctx context.Context, call func(ctx context.Context, progress func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(d.Timeout, func() { cancel(errStalled) })
	defer timer.Stop()

	err := call(ctx, func() { timer.Reset(d.Timeout) })
	if err == nil || !errors.Is(context.Cause(ctx), errStalled) {
		return err
	}
	d.DropIdleConnections()
	return fmt.Errorf("%w within %v; check it, and any proxy in front of it", errStalled, d.Timeout)
}

// DropIdleConnections has the pools connect afresh.
func (d Deadline) DropIdleConnections() {
	for _, pool := range d.Pools {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(IdleConnections)
	}
}
