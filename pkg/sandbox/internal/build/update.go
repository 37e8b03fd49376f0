package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// CheckUpdate refuses what can be refused before anything has changed.
func CheckUpdate(before, after *Build) error {
	old, wanted := before.Record.Settings, after.Record.Settings
	if err := wanted.Check(); err != nil {
		return err
	}
	if wanted.MaxLifetime != old.MaxLifetime && after.Expired() {
		age := time.Since(after.Record.CreatedAt).Round(time.Millisecond)
		return errkind.Errorf(errkind.ErrInvalid, "a max lifetime of %v would end sandbox %q at once, "+
			"since it was built %v ago; choose a longer one, or run `nativesandbox stop %[2]s`",
			wanted.MaxLifetime, after.Name(), age)
	}
	sameDeadlines := wanted.MaxLifetime == old.MaxLifetime && wanted.IdleTimeout == old.IdleTimeout
	if !sameDeadlines && before.agentState() == Running && !before.AgentHas(agentproto.FeatureUpdate) {
		return before.AgentTooOld("change its lifetimes")
	}
	if wanted.NeedsRelay() && before.lacksSockets() {
		return before.AgentTooOld("take ports, an allowlist or a secret")
	}
	return nil
}

// pendingFile, in a build's folder, holds the record that an update of a running sandbox is heading for.
// It is there from before the first change to the kernel until kernel and record agree again.
const pendingFile = "update.json"

// updateTimeout is far above what an update takes, and frees the name if the agent hangs.
const updateTimeout = time.Minute

// update takes a running sandbox from one set of settings to another.
type update struct {
	held     records.Lock
	root     *os.File // the sandbox's; nil for a spare whose folders in memory keep their sizes
	from, to *Build
	hostname string // the name that a spare takes
}

// updateSteps may each be run again, whether or not they got to their end.
// Those that a user's request can make fail come first, so that a refusal cuts no connection.
var updateSteps = []func(update, context.Context) error{
	update.setLimits, update.resizeTmpfs, update.setNetwork, update.tellAgent,
}

// RunUpdate puts the settings of to in force and records them, or else leaves those of from.
func RunUpdate(ctx context.Context, held records.Lock, from, to *Build) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout) // once begun, it is quick
	defer cancel()
	resumed := from.hasPendingUpdate()
	hold, err := to.KeepAwake(ctx)
	if agentclient.IsGone(err) {
		return to.recordUpdate() // its next start reads the record
	}
	if err != nil {
		return err
	}
	defer hold.Release()
	if !resumed {
		if err := to.save(pendingFile, to.Record); err != nil {
			return errors.Join(err, to.dropPendingUpdate())
		}
	}

	u := update{held: held, root: hold.Root, from: from, to: to}
	begun, err := u.apply(ctx, len(updateSteps))
	if err == nil {
		err = to.recordUpdate()
	}
	if err == nil {
		return nil
	}
	if resumed {
		begun = len(updateSteps) // the call that was killed may have got further
	}
	return errors.Join(err, u.undo(ctx, begun))
}

// apply runs the first steps, and returns how many it began.
func (u update) apply(ctx context.Context, steps int) (begun int, err error) {
	for i, step := range updateSteps[:steps] {
		if err := step(u, ctx); err != nil {
			return i + 1, err
		}
	}
	return steps, nil
}

// undo takes back the first steps. If it fails, the update stays pending.
func (u update) undo(ctx context.Context, steps int) error {
	back := update{held: u.held, root: u.root, from: u.to, to: u.from}
	_, err := back.apply(ctx, steps)
	var note error
	if errors.Is(err, errkind.ErrInUse) {
		// Processes have grown into the new room, and taking it back would kill them.
		kept := withRoomOf(u.from.Record.Settings, u.to.Record.Settings)
		back.to = u.from.WithSettings(kept)
		note = fmt.Errorf("the memory limit of %v stays, since it is in use", units.Bytes(kept.MemoryBytes))
		_, err = back.apply(ctx, steps)
	}
	if err == nil && steps < len(updateSteps) {
		err = back.tellAgent(ctx) // its copies of the limits must match those that stay
	}
	if err != nil && u.from.agentState() == Running {
		return fmt.Errorf("undo the update: %w", err)
	}
	return errors.Join(note, back.to.recordUpdate())
}

// withRoomOf raises the memory and the /dev/shm of base to those of other, where they are larger.
func withRoomOf(base, other records.Settings) records.Settings {
	base.MemoryBytes = max(base.MemoryBytes, other.MemoryBytes)
	if base.ShmSize() < other.ShmSize() {
		base.ShmBytes = other.ShmSize()
	}
	return base
}

func (u update) setLimits(context.Context) error {
	wanted := cgroupLimits(u.to.Record.Settings)
	group := u.to.Resources().Cgroup
	if len(group.Dirs) == 0 {
		return errNoCgroup
	}
	if u.hostname != "" && wanted == cgroupLimits(u.from.Record.Settings) {
		return group.Verify(wanted) // a spare that started with them
	}
	if u.to.AgentHas(agentproto.FeatureShowLimits) {
		if err := group.RaiseChildMemory(wanted.Memory); err != nil {
			return err
		}
	}
	err := group.Update(wanted)
	if errors.Is(err, cgroup.ErrMemoryInUse) {
		return errkind.Errorf(errkind.ErrInUse, "cannot lower the memory of sandbox %q to %v: %w; "+
			"end some of its processes, or run `nativesandbox stop %[1]s` first", u.to.Name(), wanted.Memory, err)
	}
	return err
}

func (u update) tellAgent(ctx context.Context) error {
	if !u.to.AgentHas(agentproto.FeatureUpdate) {
		return nil // CheckUpdate saw to it that the deadlines stay
	}
	wanted := u.to.Record.Settings
	change := agentproto.Update{
		IdleTimeout: wanted.IdleTimeout,
		CPUMax:      cgroupLimits(wanted).CPUMax(),
		Limits:      shownLimits(wanted),
		Hostname:    u.hostname,
	}
	if wanted.MaxLifetime > 0 {
		change.Lifetime = max(time.Until(u.to.Record.CreatedAt.Add(wanted.MaxLifetime)), 1)
	}
	answer, err := u.to.tryCall(ctx, agentproto.Request{Op: agentproto.OpUpdate, Update: &change}, nil)
	if agentclient.IsGone(err) {
		return u.to.NotRunning(u.to.State())
	}
	if err != nil {
		return err
	}
	answer.Close()
	return nil
}

// recordUpdate makes this handle's record the stored one, and so ends an update.
func (b *Build) recordUpdate() error {
	if !reflect.DeepEqual(b.Refreshed().Record, b.Record) {
		if err := b.Entry.Commit(b.Record); err != nil {
			return err
		}
	}
	return b.dropPendingUpdate()
}

func (b *Build) hasPendingUpdate() bool {
	_, err := os.Lstat(b.path(pendingFile))
	return err == nil
}

func (b *Build) dropPendingUpdate() error { return os.RemoveAll(b.path(pendingFile)) }

// FinishUpdate completes the update of a call that was killed, or undoes it if it cannot be completed.
// It fails only if kernel and record may still disagree.
func (b *Build) FinishUpdate(ctx context.Context, held records.Lock) error {
	if !b.hasPendingUpdate() {
		return nil
	}
	encoded, err := os.ReadFile(b.path(pendingFile))
	if err != nil {
		return err
	}
	wanted, err := records.Decode(encoded)
	if err != nil || wanted.ID != b.ID {
		return b.dropPendingUpdate() // it was cut short, so nothing had changed yet
	}
	from := b.Refreshed()
	err = RunUpdate(ctx, held, from, from.WithSettings(wanted.Settings))
	if b.hasPendingUpdate() {
		return fmt.Errorf("an update of sandbox %q was interrupted, and can be neither finished nor undone: %w; "+
			"run `nativesandbox stop %[1]s`, which keeps its files", b.Name(), Classify(err))
	}
	return nil
}

// Current returns a handle with the settings that are in force. It waits for an update that is under way.
func (b *Build) Current(ctx context.Context) (*Build, error) {
	if !b.hasPendingUpdate() {
		return b.Refreshed(), nil
	}
	held, err := b.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if err := b.FinishUpdate(ctx, held); err != nil {
		return nil, err
	}
	return b.Refreshed(), nil
}

// CurrentWithoutWaiting is current for a call that only reports, and must neither block nor fail.
func (b *Build) CurrentWithoutWaiting() *Build {
	if !b.hasPendingUpdate() {
		return b.Refreshed()
	}
	if held, ok := b.Entry.TryLock(); ok {
		defer held.Release()
		if b.CheckCurrent() == nil {
			_ = b.FinishUpdate(context.Background(), held) // the next command reports it
		}
	}
	return b.Refreshed()
}

// Settled returns the record that stands once an interrupted update is over. The name's lock is held.
// An update that is stuck is no error here, since ending the build is its remedy.
func (h *Host) Settled(ctx context.Context, held records.Lock, rec *records.Record) *records.Record {
	b := h.Build(rec)
	if !b.hasPendingUpdate() {
		return rec
	}
	_ = b.FinishUpdate(ctx, held)
	return b.Refreshed().Record
}
