package build

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// guardedFile marks a root in which no sandbox runs that a release without the guard started.
const guardedFile = "guarded"

// guardOlderSandboxes gives a guard to each running sandbox but the caller's, whose lock it holds. It looks once in
// a root's life. If one is busy or fails, the next start looks again, as that is no reason to fail this one.
func (h *Host) guardOlderSandboxes(own string) {
	mark := filepath.Join(h.Records.Root, guardedFile)
	if exists(mark) {
		return
	}
	names, err := h.Records.Names()
	done := err == nil
	for _, name := range names {
		if name != own && !h.tryToGuard(h.Records.Entry(name)) {
			done = false
		}
	}
	if done {
		_ = os.WriteFile(mark, nil, 0o600)
	}
}

// tryToGuard does not wait for the lock, whose holder may be waiting for the caller's.
func (h *Host) tryToGuard(e records.Entry) bool {
	rec, err := e.Read()
	if err != nil || h.Build(rec).guardIsCurrent() {
		return true // one whose record cannot be read runs no command either
	}
	held, free := e.TryLock()
	if !free {
		return false
	}
	defer held.Release()
	return h.guardRecorded(e) == nil
}

// guardRecorded brings the guard of a sandbox up to date with its record, if it has a network. Its lock is held.
func (h *Host) guardRecorded(e records.Entry) error {
	rec, err := e.Read()
	if errors.Is(err, errkind.ErrNotFound) || errors.Is(err, errkind.ErrDamaged) {
		return nil
	} else if err != nil {
		return err
	}
	return h.Build(rec).rewriteGuard()
}

// rewriteGuard forgets the stamp first, so that one on record is always that of the guard. The name's lock is held.
func (b *Build) rewriteGuard() error {
	guest, address, connected := b.connectedGuest()
	if !connected {
		return nil
	}
	agent := b.Agent()
	agent.HostStamp = ""
	if err := b.replace(agentFile, agent); err != nil {
		return err
	}
	guest.Guarding = func(stamp string) { agent.HostStamp = stamp }
	if err := b.host.Bridge.Guard(guest, address); err != nil {
		return b.unlessEnded(err)
	}
	return b.replace(agentFile, agent)
}

func (b *Build) connectedGuest() (guest netns.Guest, address netip.Addr, connected bool) {
	agent, live := b.liveAgent()
	address, err := netip.ParseAddr(agent.Address)
	guest = netns.Guest{ID: b.ID, PID: agent.PID, AllowPrivateNet: b.Record.Settings.AllowPrivateNet}
	return guest, address, live && err == nil
}

// guardIsCurrent is also true of a sandbox that needs no guard. After an error it is false: Guard reports that.
func (b *Build) guardIsCurrent() bool {
	guest, address, connected := b.connectedGuest()
	if !connected {
		return true
	}
	current, _ := b.host.Bridge.Guarded(guest, address)
	return current
}

// hostIsAsGuarded spares reading the guard back. No workload can change that, so only the host's addresses matter.
func (b *Build) hostIsAsGuarded() bool {
	agent := b.Agent()
	if agent.Address == "" {
		return true
	}
	stamp, err := netns.HostStamp()
	return err == nil && stamp == agent.HostStamp
}

// RefreshGuard is for before a command. It writes the guard of a running sandbox again if the host has gained an
// address, or if it has none, and starts its relay again if that has died.
// Only then does it take the name's lock, which the caller must not hold.
func (b *Build) RefreshGuard(ctx context.Context) error {
	if err := b.refreshRelay(ctx); err != nil {
		return err
	}
	if b.hostIsAsGuarded() || b.guardIsCurrent() {
		return nil
	}
	held, err := b.Entry.Lock(ctx, false)
	if err != nil {
		return err
	}
	defer held.Release()
	if err := b.host.guardRecorded(b.Entry); err != nil {
		return Classify(fmt.Errorf("guard the network of sandbox %q: %w", b.Name(), err))
	}
	return nil
}
