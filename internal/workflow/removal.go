package workflow

import (
	"context"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/box"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	expiryPage = 500
	// keeperPatience is how long an expired invocation is left to the host that has its sandbox's files.
	keeperPatience = time.Hour
)

// Remove deletes an invocation with its journal and its sandbox, even if it is damaged.
func (r *Runner) Remove(ctx context.Context, store journal.Store, id string, patience time.Duration) error {
	lease, err := Lease(ctx, store, id, patience)
	if err != nil {
		return err
	}
	defer lease.Release()
	record, err := store.Get(ctx, id)
	if errors.Is(err, journal.ErrDamaged) {
		return lease.Delete(ctx)
	}
	if err != nil {
		return err
	}
	return r.remove(ctx, &Claim{Record: record, lease: lease, store: store})
}

func (r *Runner) remove(ctx context.Context, claim *Claim) error {
	removed := &journal.Failure{Code: "removed", Message: "the child was removed"}
	if !claim.Record.Status.Ended() {
		err := newFamily(claim, Options{}).tellParent(ctx, journal.State{Status: journal.StatusFailed, Error: removed})
		if err != nil {
			return err
		}
	}
	if err := r.boxOf(claim.Record, nil).Purge(ctx); err != nil {
		return err
	}
	return claim.lease.Delete(ctx)
}

// Expire removes the invocations that ended before a time, and says how many those were.
func (r *Runner) Expire(ctx context.Context, store journal.Store, before time.Time) (count int, err error) {
	for _, status := range []journal.Status{journal.StatusCompleted, journal.StatusCancelled, journal.StatusFailed} {
		query := journal.Query{Status: status, Limit: expiryPage}
		for more := true; more; {
			page, err := store.List(ctx, query)
			if err != nil {
				return count, err
			}
			more = len(page) == expiryPage && page[len(page)-1].StartedAt.Before(before)
			for _, record := range page {
				query.After = journal.CursorOf(record)
				isGone, err := r.expire(ctx, store, record, before)
				if err != nil {
					return count, err
				}
				if isGone {
					count++
				}
			}
		}
	}
	return count, nil
}

func (r *Runner) expire(
	ctx context.Context, store journal.Store, listed journal.Invocation, before time.Time,
) (isGone bool, err error) {
	isOld := func(record journal.Invocation) bool { return record.Status.Ended() && record.UpdatedAt.Before(before) }
	if !isOld(listed) {
		return false, nil
	}
	claim, err := ClaimInvocation(ctx, store, listed.ID, 0)
	if errors.Is(err, journal.ErrBusy) || errors.Is(err, journal.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer claim.Release()
	if !isOld(claim.Record) { // somebody has run it again since
		return false, nil
	}
	if claim.Record.UpdatedAt.After(before.Add(-keeperPatience)) && r.hasFilesElsewhere(ctx, claim) {
		return false, nil
	}
	return true, r.remove(ctx, claim)
}

// hasFilesElsewhere reports whether another host keeps the snapshot of a failed invocation.
// With the record gone, that host could not tell it from another store's, and would keep it for good.
func (r *Runner) hasFilesElsewhere(ctx context.Context, claim *Claim) bool {
	if claim.Record.Status != journal.StatusFailed || claim.load(ctx) != nil {
		return false
	}
	kept := r.boxOf(claim.Record, nil)
	for _, entry := range claim.entries {
		kept.Recall(entry.Snapshot)
	}
	return errors.Is(kept.CheckFiles(ctx), box.ErrNoFiles)
}

// SweepSandboxes removes what a crash, or an end on another host, has left here of invocations that are over.
func (r *Runner) SweepSandboxes(ctx context.Context, store journal.Store) error {
	owners, err := box.Owners(ctx, r.Sandboxes)
	for _, id := range owners {
		// One that this store does not know may be another store's.
		record, getErr := store.Get(ctx, id)
		if getErr == nil && isFinal(record.Status) {
			err = errors.Join(err, r.boxOf(record, nil).Purge(ctx))
		}
	}
	return err
}
