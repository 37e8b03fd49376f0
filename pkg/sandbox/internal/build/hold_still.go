package build

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// heldFile, in a build's folder, says that the build was paused only so that its files could be copied.
const heldFile = "held"

// HoldStill waits for the file calls that write, keeps new ones waiting, and pauses the sandbox, until letGo.
// The build that it returns may be held again meanwhile. It needs the name's lock.
func (b *Build) HoldStill(ctx context.Context) (still *Build, letGo func(), err error) {
	if b.isStill {
		return b, func() {}, nil
	}
	unlock, err := b.lockWrites(ctx, (*flock.Flock).TryLockContext)
	if err != nil {
		return nil, func() {}, err
	}
	letGo = sync.OnceFunc(func() {
		_ = b.undoHoldStill() // the next call tries again
		unlock()
	})
	still = b.withRecord(b.Record)
	still.isStill = true
	if b.agentState() != Running || b.State() == Paused {
		return still, letGo, nil
	}
	if err := os.WriteFile(b.path(heldFile), nil, 0o600); err != nil {
		return nil, letGo, err
	}
	return still, letGo, b.Resources().Cgroup.Freeze(ctx)
}

// undoHoldStill undoes the pause of HoldStill, even that of a call that was killed.
func (f folder) undoHoldStill() error {
	if !exists(f.path(heldFile)) {
		return nil
	}
	if f.agentState() == Running {
		if err := f.Resources().Cgroup.Thaw(); err != nil {
			return err
		}
	}
	return os.Remove(f.path(heldFile))
}

// BeginWrite keeps a file call from writing to a workspace that has already been copied to another disk.
func (b *Build) BeginWrite(ctx context.Context) (done func(), err error) {
	done, err = b.lockWrites(ctx, (*flock.Flock).TryRLockContext)
	if err != nil {
		return nil, err
	}
	if err := b.CheckCurrent(); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// lockMethod takes a lock exclusively, or shared.
type lockMethod func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (f folder) lockWrites(ctx context.Context, take lockMethod) (unlock func(), err error) {
	const retryDelay = 10 * time.Millisecond
	writes := flock.New(f.dir, flock.SetFlag(os.O_RDONLY))
	_, err = take(writes, ctx, retryDelay)
	// Nothing writes through a build that is gone.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return func() { _ = writes.Unlock() }, nil
}
