package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// pendingFile, in a build's folder, holds the record that an update of a running sandbox is heading for.
// It is there from before the first change to the kernel until kernel and record agree again.
const pendingFile = "update.json"

// updateTimeout is far above what an update takes, and frees the name if the agent hangs.
const updateTimeout = time.Minute

// update takes a running sandbox from one set of settings to another.
type update struct {
	held     lock
	root     *os.File // the sandbox's
	from, to *Sandbox
}

// updateSteps may each be run again, whether or not they got to their end.
// Those that a user's request can make fail come first, so that a refusal cuts no connection.
var updateSteps = []func(update, context.Context) error{
	update.setLimits, update.resizeTmpfs, update.setNetwork, update.tellAgent,
}

// runUpdate puts the settings of to in force and records them, or else leaves those of from.
func runUpdate(ctx context.Context, held lock, from, to *Sandbox) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout) // once begun, it is quick
	defer cancel()
	resumed := from.hasPendingUpdate()
	hold, err := to.keepAwake(ctx)
	if agentIsGone(err) {
		return to.recordUpdate() // its next start reads the record
	}
	if err != nil {
		return err
	}
	defer hold.release()
	if !resumed {
		if err := to.build.save(pendingFile, to.record); err != nil {
			return errors.Join(err, to.dropPendingUpdate())
		}
	}

	u := update{held: held, root: hold.root, from: from, to: to}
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
	if errors.Is(err, ErrInUse) {
		// Processes have grown into the new room, and taking it back would kill them.
		kept := withRoomOf(u.from.record.Settings, u.to.record.Settings)
		back.to = u.from.withSettings(kept)
		note = fmt.Errorf("the memory limit of %v stays, since it is in use", units.Bytes(kept.MemoryBytes))
		_, err = back.apply(ctx, steps)
	}
	if err != nil && u.from.build.state() == StateRunning {
		return fmt.Errorf("undo the update: %w", err)
	}
	return errors.Join(note, back.to.recordUpdate())
}

// withRoomOf raises the memory and the /dev/shm of s to those of other, where they are larger.
func withRoomOf(s, other settings) settings {
	s.MemoryBytes = max(s.MemoryBytes, other.MemoryBytes)
	if s.shm() < other.shm() {
		s.ShmBytes = other.shm()
	}
	return s
}

func (u update) setLimits(context.Context) error {
	wanted := u.to.record.Settings.cgroupLimits()
	group := u.to.build.resources().Cgroup
	if len(group.Dirs) == 0 {
		return errNoCgroup
	}
	err := group.Update(wanted)
	if errors.Is(err, cgroup.ErrMemoryInUse) {
		return errorOf(ErrInUse, "cannot lower the memory of sandbox %q to %v: %w; end some of its processes, "+
			"or run `nativesandbox stop %[1]s` first", u.to.Name(), wanted.Memory, err)
	}
	return err
}

var errNoCgroup = errors.New("the file that names its cgroup is lost")

func (u update) setNetwork(ctx context.Context) error {
	old, wanted := u.from.record.Settings, u.to.record.Settings
	if old.Network == wanted.Network && slices.Equal(old.AllowPrivateNet, wanted.AllowPrivateNet) {
		return nil
	}
	return u.to.changeNetwork(ctx, old)
}

func (u update) tellAgent(ctx context.Context) error {
	if !u.to.agentHas(agentproto.FeatureUpdate) {
		return nil // checkUpdate saw to it that the deadlines stay
	}
	wanted := u.to.record.Settings
	change := agentproto.Update{IdleTimeout: wanted.IdleTimeout, CPUMax: wanted.cgroupLimits().CPUMax()}
	if wanted.MaxLifetime > 0 {
		change.Lifetime = max(time.Until(u.to.record.CreatedAt.Add(wanted.MaxLifetime)), 1)
	}
	answer, err := u.to.tryCall(ctx, agentproto.Request{Op: agentproto.OpUpdate, Update: &change}, nil)
	if agentIsGone(err) {
		return u.to.notRunning(u.to.state())
	}
	if err != nil {
		return err
	}
	answer.close()
	return nil
}

// recordUpdate makes this handle's record the stored one, and so ends an update.
func (s *Sandbox) recordUpdate() error {
	if !reflect.DeepEqual(s.refreshed().record, s.record) {
		if err := s.entry.commit(s.record); err != nil {
			return err
		}
	}
	return s.dropPendingUpdate()
}

func (s *Sandbox) hasPendingUpdate() bool {
	_, err := os.Lstat(s.build.path(pendingFile))
	return err == nil
}

func (s *Sandbox) dropPendingUpdate() error { return os.RemoveAll(s.build.path(pendingFile)) }

// finishUpdate completes the update of a call that was killed, or undoes it if it cannot be completed.
// It fails only if kernel and record may still disagree.
func (s *Sandbox) finishUpdate(ctx context.Context, held lock) error {
	if !s.hasPendingUpdate() {
		return nil
	}
	encoded, err := os.ReadFile(s.build.path(pendingFile))
	if err != nil {
		return err
	}
	wanted, err := decodeRecord(encoded)
	if err != nil || wanted.ID != s.ID() {
		return s.dropPendingUpdate() // it was cut short, so nothing had changed yet
	}
	from := s.refreshed()
	err = runUpdate(ctx, held, from, from.withSettings(wanted.Settings))
	if s.hasPendingUpdate() {
		return fmt.Errorf("an update of sandbox %q was interrupted, and can be neither finished nor undone: %w; "+
			"run `nativesandbox stop %[1]s`, which keeps its files", s.Name(), classify(err))
	}
	return nil
}

// current returns a handle with the settings that are in force. It waits for an update that is under way.
func (s *Sandbox) current(ctx context.Context) (*Sandbox, error) {
	if !s.hasPendingUpdate() {
		return s.refreshed(), nil
	}
	held, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.release()
	if err := s.finishUpdate(ctx, held); err != nil {
		return nil, err
	}
	return s.refreshed(), nil
}

// currentWithoutWaiting is current for a call that only reports, and must neither block nor fail.
func (s *Sandbox) currentWithoutWaiting() *Sandbox {
	if !s.hasPendingUpdate() {
		return s.refreshed()
	}
	if held, ok := s.entry.tryLock(); ok {
		defer held.release()
		if s.checkCurrent() == nil {
			_ = s.finishUpdate(context.Background(), held) // the next command reports it
		}
	}
	return s.refreshed()
}

// settled returns the record that stands once an interrupted update is over. The name's lock is held.
// An update that is stuck is no error here, since ending the build is its remedy.
func (m *Manager) settled(ctx context.Context, held lock, rec *record) *record {
	sb := m.handle(rec)
	if !sb.hasPendingUpdate() {
		return rec
	}
	_ = sb.finishUpdate(ctx, held)
	return sb.refreshed().record
}
