package journal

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
	idleConnections    = 4
)

var errStalled = errors.New("the database did not answer")

// deadline bounds the calls to a database. A driver waits for as long as its context
// lets it, and TCP cannot see a proxy that has stopped passing things on.
type deadline struct {
	timeout time.Duration
	// pools lose their idle connections when a call stalls, since those are probably stuck too.
	pools []*sql.DB
}

// forBytes returns the deadline of a call that moves so many bytes.
func (d deadline) forBytes(size int) deadline {
	d.timeout += time.Duration(size/slowestBytesPerSecond) * time.Second
	return d
}

// run ends a call that takes longer than the timeout.
func (d deadline) run(ctx context.Context, call func(context.Context) error) error {
	return d.runInParts(ctx, func(ctx context.Context, _ func()) error { return call(ctx) })
}

// runInParts is run for a call of any length, whose time starts again whenever it reports progress.
func (d deadline) runInParts(ctx context.Context, call func(ctx context.Context, progress func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(d.timeout, func() { cancel(errStalled) })
	defer timer.Stop()

	err := call(ctx, func() { timer.Reset(d.timeout) })
	if err == nil || !errors.Is(context.Cause(ctx), errStalled) {
		return err
	}
	d.dropIdleConnections()
	return fmt.Errorf("%w within %v; check it, and any proxy in front of it", errStalled, d.timeout)
}

func (d deadline) dropIdleConnections() {
	for _, pool := range d.pools {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(idleConnections)
	}
}
