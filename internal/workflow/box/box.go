// Package box gives an invocation of a workflow its sandbox, and keeps the files of that in step with the journal.
//
// A step that changes the files ends with a snapshot, whose name commits with the step. Each turn at the sandbox
// starts by naming the snapshot that it builds on. If the sandbox holds anything else, as after a failed attempt or a
// crash, it is made again from that snapshot. The other side is the prelude's workflow/sandbox-turn.ts.
package box

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	// ownerLabel has the invocation's id, on its sandbox and its snapshots.
	ownerLabel = "workflow.invocation"
	// idleTimeout stops the sandbox of a run that was killed.
	idleTimeout = time.Minute
	// maxUncommitted bounds the snapshots of one step, whose nested steps each take one.
	maxUncommitted = 1000
)

// ErrNoFiles means that this host does not have the files that the journal says the sandbox has.
var ErrNoFiles = errors.New("this host does not have the files of the invocation's sandbox")

// Box is the sandbox of one invocation, as one run sees it.
type Box struct {
	manager     *sandbox.Manager
	name, owner string
	grant       *Grant

	// Calls share the lock. Opening, saving and removing take it alone.
	mu        sync.RWMutex
	committed string           // the snapshot that the journal has last
	saved     []string         // the snapshots that this run has made or found
	live      *sandbox.Sandbox // nil until it is opened
	spec      string           // what it was opened with
	holds     string           // the snapshot that it was last the same as
	isAwake   bool
	isChanged atomic.Bool // since then
}

// New does no I/O. The digest is the invocation's alone. Without a grant, no sandbox can be made.
func New(manager *sandbox.Manager, digest, invocationID string, grant *Grant) *Box {
	return &Box{manager: manager, name: "workflow-" + digest, owner: invocationID, grant: grant}
}

func (b *Box) snapshotName(snapshot string) string { return b.name + "-" + snapshot }

func (b *Box) labels() map[string]string { return map[string]string{ownerLabel: b.owner} }

// Recall takes the snapshot of each entry of the journal in turn. Most have none.
func (b *Box) Recall(snapshot string) {
	if snapshot != "" {
		b.committed = snapshot
	}
}

// CheckFiles refuses to carry on where the sandbox would be empty, though the journal says that it is not.
func (b *Box) CheckFiles(ctx context.Context) error {
	if b.committed == "" {
		return nil
	}
	err := sandbox.ErrNoSnapshot
	if b.manager != nil {
		_, err = b.manager.GetSnapshot(ctx, b.snapshotName(b.committed))
	}
	if errors.Is(err, sandbox.ErrNoSnapshot) || errors.Is(err, sandbox.ErrInvalid) {
		const remedy = "carry on where it last ran, with the same --root, or end it with `workflow cancel --force`"
		return fmt.Errorf("invocation %s: %w; %s", b.owner, ErrNoFiles, remedy)
	}
	return err
}

// open makes the sandbox the same as a snapshot, or new if that is "". Hold the lock.
func (b *Box) open(ctx context.Context, spec sandbox.Spec, specText, snapshot string) error {
	if b.live != nil && b.spec == specText && b.holds == snapshot && !b.isChanged.Load() {
		b.isAwake = true
		return nil
	}
	if b.saved == nil {
		if err := b.findSnapshots(ctx); err != nil {
			return err
		}
	}
	spec.Name = b.name
	spec.Labels = b.labels()
	spec.IdleTimeout = idleTimeout
	spec.Replace = true
	if snapshot != "" {
		spec.Image = ""
		spec.From = b.snapshotName(snapshot)
	}
	b.live = nil
	b.isChanged.Store(false)
	made, err := b.manager.Create(ctx, spec)
	if err != nil {
		return err
	}
	b.live = made
	b.spec = specText
	b.holds = snapshot
	b.isAwake = true
	return nil
}

// save takes a snapshot of the open sandbox. Hold the lock.
func (b *Box) save(ctx context.Context) (snapshot string, err error) {
	if len(b.saved) >= maxUncommitted {
		return "", refuse("one step may hold %d nested steps that change the sandbox; split it", maxUncommitted)
	}
	snapshot = strings.ToLower(rand.Text()[:12])
	b.saved = append(b.saved, snapshot)
	_, err = b.live.Snapshot(ctx, b.snapshotName(snapshot), sandbox.SnapshotOptions{Labels: b.labels()})
	if err != nil {
		return "", err
	}
	b.holds = snapshot
	b.isChanged.Store(false)
	return snapshot, nil
}

// Committed is told the snapshot of each entry that has become durable. The others are then of no more use.
func (b *Box) Committed(ctx context.Context, snapshot string) error {
	if snapshot == "" {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.committed = snapshot
	return b.removeSaved(ctx, snapshot)
}

func (b *Box) findSnapshots(ctx context.Context) error {
	all, err := b.manager.Snapshots(ctx)
	b.saved = []string{}
	for _, info := range all {
		if snapshot, isOurs := strings.CutPrefix(info.Name, b.name+"-"); isOurs {
			b.saved = append(b.saved, snapshot)
		}
	}
	return err
}

func (b *Box) removeSaved(ctx context.Context, kept string) error {
	for _, snapshot := range b.saved {
		if snapshot == kept {
			continue
		}
		err := b.manager.RemoveSnapshot(ctx, b.snapshotName(snapshot))
		if err != nil && !errors.Is(err, sandbox.ErrNoSnapshot) {
			return err
		}
	}
	b.saved = slices.DeleteFunc(b.saved, func(snapshot string) bool { return snapshot != kept })
	return nil
}

// Rest ends the sandbox's processes for a wait. Its next call starts it again.
func (b *Box) Rest(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live == nil || !b.isAwake {
		return nil
	}
	b.isAwake = false
	if err := b.live.StopWithin(ctx, 0); !isGone(err) {
		return err
	}
	b.live = nil
	return nil
}

func isGone(err error) bool {
	return errors.Is(err, sandbox.ErrNotFound) || errors.Is(err, sandbox.ErrRebuilt) ||
		errors.Is(err, sandbox.ErrNotRunning)
}

// mayExist keeps the invocations that can have no sandbox from looking for one.
func (b *Box) mayExist() bool { return b.manager != nil && (b.grant != nil || b.committed != "") }

// RemoveSandbox leaves the snapshots, from which it can be made again.
func (b *Box) RemoveSandbox(ctx context.Context) error {
	if !b.mayExist() {
		return nil
	}
	return b.removeSandbox(ctx)
}

func (b *Box) removeSandbox(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live = nil
	if err := b.manager.Remove(ctx, b.name); !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	return nil
}

// RemoveSnapshots removes those that the journal names, or that this run has made.
func (b *Box) RemoveSnapshots(ctx context.Context) error {
	if b.manager == nil || b.committed == "" && b.saved == nil {
		return nil
	}
	return b.removeSnapshots(ctx)
}

func (b *Box) removeSnapshots(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.findSnapshots(ctx); err != nil {
		return err
	}
	return b.removeSaved(ctx, "")
}

// Purge removes whatever this host has of the sandbox.
func (b *Box) Purge(ctx context.Context) error {
	if b.manager == nil {
		return nil
	}
	return errors.Join(b.removeSandbox(ctx), b.removeSnapshots(ctx))
}

// Owners returns the ids of the invocations that have a sandbox or a snapshot on this host.
func Owners(ctx context.Context, manager *sandbox.Manager) ([]string, error) {
	if manager == nil {
		return nil, nil
	}
	owners := map[string]bool{}
	sandboxes, listErr := manager.List(ctx)
	for _, info := range sandboxes {
		owners[info.Labels[ownerLabel]] = true
	}
	snapshots, err := manager.Snapshots(ctx)
	for _, info := range snapshots {
		owners[info.Labels[ownerLabel]] = true
	}
	delete(owners, "")
	return slices.Collect(maps.Keys(owners)), errors.Join(listErr, err)
}
