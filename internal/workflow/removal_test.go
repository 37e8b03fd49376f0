package workflow

import (
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func TestRetentionLeavesAFailureToTheHostWithItsFilesForAnHour(t *testing.T) {
	ctx := t.Context()
	store := journaltest.Open(t, journaltest.Options(t, "fs"))
	for id, snapshot := range map[string]string{"boxed": "elsewhere", "plain": ""} {
		must(t, store.Create(ctx, NewInvocation(id, "main.ts", nil)))
		claim, err := ClaimInvocation(ctx, store, id, 0)
		must(t, err)
		must(t, claim.lease.Append(ctx, []journal.Entry{{Op: opStepComplete, Snapshot: snapshot}}))
		claim.Record.Status = journal.StatusFailed
		must(t, claim.save(ctx))
		claim.Release()
	}
	expireAfter := func(past time.Duration) (left []string) {
		_, err := new(Runner).Expire(ctx, store, time.Now().Add(past))
		must(t, err)
		records, err := store.List(ctx, journal.Query{})
		must(t, err)
		for _, record := range records {
			left = append(left, record.ID)
		}
		return left
	}
	wantEqual(t, expireAfter(time.Minute), []string{"boxed"})
	wantEqual(t, len(expireAfter(2*time.Hour)), 0)
}
