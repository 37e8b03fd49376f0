package build

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Spare is a build that runs, and has neither a name nor a caller yet. Its agent ends with this process.
// End it with one of Claim and Discard.
type Spare struct {
	build      *Build
	startedAt  time.Time
	resolvConf []byte
}

// StartSpare starts a build with the files and the settings of model.
func (h *Host) StartSpare(ctx context.Context, model records.Record) (*Spare, error) {
	model.ID = records.NewID()
	model.Name = records.SpareName(model.ID)
	model.WorkspaceID = model.ID
	model.OverlayID = model.ID
	s := &Spare{build: h.Build(&model), startedAt: time.Now()}
	s.resolvConf, _ = netns.ResolvConf() // the start reports an error that matters
	held, err := s.build.Entry.Lock(ctx, true)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if err := s.build.Entry.Disown(); err != nil { // so that a start which fails knows that there is nothing to keep
		return nil, errors.Join(err, h.Erase(ctx, s.build.Entry))
	}
	if err := s.build.SwitchTo(ctx, held, nil); err != nil {
		h.GiveUpOwnership(model.ID)
		return nil, err
	}
	return s, nil
}

// keepHostnameFiles takes from the launcher of a spare the files that Claim writes its name to.
func (b *Build) keepHostnameFiles(launcher *launcher) (err error) {
	if b.Entry.IsSpare() {
		b.host.ownershipOf(b.ID).hostnameFiles, err = launcher.control.Receive(&struct{}{})
	}
	return err
}

// Build is for file calls on the spare.
func (s *Spare) Build() *Build { return s.build }

// IsFresh says whether the spare still runs, and shows what a build that started now would.
func (s *Spare) IsFresh() bool {
	if s.build.Record.Settings.Image.Digest == rootfs.Host && rootfs.HostChangedSince(s.startedAt) {
		return false
	}
	resolvConf, _ := netns.ResolvConf()
	return bytes.Equal(resolvConf, s.resolvConf) && s.build.agentState() == Running
}

// Claim makes the spare the sandbox that wanted describes, which may differ from it only in what an update changes.
// It fails if the name is taken. After an error, nothing has the name by this call, and the spare is for Discard.
func (s *Spare) Claim(ctx context.Context, wanted records.Record) (*Build, error) {
	spare := s.build
	held, err := spare.Entry.Lock(ctx, false)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	wanted.ID = spare.ID
	wanted.WorkspaceID = spare.ID
	wanted.OverlayID = spare.ID
	if err := s.become(ctx, held, &wanted); err != nil {
		return nil, err
	}
	named := spare.host.Build(&wanted)
	if err := spare.Entry.MoveTo(named.Entry); err != nil {
		return nil, err
	}
	if wanted.Temporary {
		return named, nil
	}
	if err := named.outliveOwner(); err != nil {
		return nil, errors.Join(err, named.host.Erase(ctx, named.Entry))
	}
	return named, nil
}

// become is an update that needs no note and no undoing, since a spare that it leaves half changed is discarded.
func (s *Spare) become(ctx context.Context, held records.Lock, wanted *records.Record) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	if err := wanted.Settings.Check(); err != nil {
		return err
	}
	redrafted := make(chan error)
	go func() { redrafted <- s.build.Entry.Redraft(wanted) }() // it mostly waits for the disk
	u := update{held: held, from: s.build, to: s.build.withRecord(wanted), hostname: wanted.Name}
	return errors.Join(s.apply(ctx, u), <-redrafted)
}

func (s *Spare) apply(ctx context.Context, u update) error {
	if !slices.Equal(tmpfsFolders(u.from.Record.Settings), tmpfsFolders(u.to.Record.Settings)) {
		hold, err := s.build.KeepAwake(ctx)
		if err != nil {
			return err
		}
		defer hold.Release()
		u.root = hold.Root
	}
	if _, err := u.apply(ctx, len(updateSteps)); err != nil {
		return err
	}
	owned := s.build.host.ownershipOf(s.build.ID)
	defer agentproto.CloseAll(owned.hostnameFiles)
	return rootfs.Rename(owned.hostnameFiles, u.hostname)
}

// outliveOwner makes a spare that has just been named last as long as any other sandbox.
func (b *Build) outliveOwner() error {
	defer b.host.GiveUpOwnership(b.ID)
	if err := b.host.ownershipOf(b.ID).control.Load().Send(agentproto.Outlive{}); err != nil {
		return err
	}
	if err := b.Entry.DropOwner(); err != nil {
		return err
	}
	return b.Entry.SyncName()
}

// Discard removes the spare. If that fails, it has no owner, and a sweep tries again.
func (s *Spare) Discard() error {
	defer s.build.host.GiveUpOwnership(s.build.ID)
	_, err := s.build.host.eraseSpare(context.Background(), s.build.Entry, func(records.Entry) bool { return true })
	return err
}

// eraseSpare waits for a spare that is being started, and leaves alone one that has been claimed meanwhile.
func (h *Host) eraseSpare(ctx context.Context, e records.Entry, isUnwanted func(records.Entry) bool) (bool, error) {
	held, err := e.Lock(ctx, false)
	if errors.Is(err, errkind.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer held.Release()
	if !isUnwanted(e) {
		return false, nil
	}
	return true, h.Erase(ctx, e)
}

func isOwnerless(e records.Entry) bool { return !e.HasOwner() }

// SweepSpare removes a spare if its pool has died.
func (h *Host) SweepSpare(ctx context.Context, e records.Entry) error {
	if !isOwnerless(e) {
		return nil
	}
	_, err := h.eraseSpare(ctx, e, isOwnerless)
	return err
}

// SweepSpares removes the spares of all pools that have died.
func (h *Host) SweepSpares(ctx context.Context) error {
	var errs []error
	for _, e := range h.Records.Spares() {
		errs = append(errs, h.SweepSpare(ctx, e))
	}
	return errors.Join(errs...)
}

// EvictSpares removes the spares with such settings, of any process's pool, and counts them.
func (h *Host) EvictSpares(ctx context.Context, matches func(records.Settings) bool) (evicted int, err error) {
	isUnwanted := func(e records.Entry) bool {
		rec, err := e.Read()
		return isOwnerless(e) || err == nil && matches(rec.Settings)
	}
	for _, e := range h.Records.Spares() {
		erased, err := h.eraseSpare(ctx, e, isUnwanted)
		if err != nil {
			return evicted, err
		}
		if erased {
			evicted++
		}
	}
	return evicted, nil
}
