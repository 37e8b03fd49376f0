package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// guardedFile marks a root in which no sandbox runs that a release without the guard started.
const guardedFile = "guarded"

// guardOlderSandboxes gives a guard to each running sandbox but the caller's, whose lock it holds. It looks once in
// a root's life. If one is busy or fails, the next start looks again, as that is no reason to fail this one.
func (m *Manager) guardOlderSandboxes(own string) {
	mark := filepath.Join(m.root, guardedFile)
	if exists(mark) {
		return
	}
	names, err := m.names()
	done := err == nil
	for _, name := range names {
		if name != own && !m.tryToGuard(m.entry(name)) {
			done = false
		}
	}
	if done {
		_ = os.WriteFile(mark, nil, 0o600)
	}
}

// tryToGuard does not wait for the lock, whose holder may be waiting for the caller's.
func (m *Manager) tryToGuard(e entry) bool {
	if rec, err := e.read(); err != nil || m.handle(rec).guardIsCurrent() {
		return true // one whose record cannot be read runs no command either
	}
	held, free := e.tryLock()
	if !free {
		return false
	}
	defer held.release()
	return m.guardRecorded(e) == nil
}

// guardRecorded brings the guard of a sandbox up to date with its record, if it has a network. Its lock is held.
func (m *Manager) guardRecorded(e entry) error {
	rec, err := e.read()
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) {
		return nil
	} else if err != nil {
		return err
	}
	s := m.handle(rec)
	guest, address, connected := s.connectedGuest()
	if !connected {
		return nil
	}
	return s.unlessEnded(m.bridge.Guard(guest, address))
}

func (s *Sandbox) connectedGuest() (guest netns.Guest, address netip.Addr, connected bool) {
	agent, live := s.liveAgent()
	address, err := netip.ParseAddr(agent.Address)
	guest = netns.Guest{ID: s.ID(), PID: agent.PID, AllowPrivateNet: s.record.Settings.AllowPrivateNet}
	return guest, address, live && err == nil
}

// guardIsCurrent is also true of a sandbox that needs no guard. After an error it is false: Guard reports that.
func (s *Sandbox) guardIsCurrent() bool {
	guest, address, connected := s.connectedGuest()
	if !connected {
		return true
	}
	current, _ := s.m.bridge.Guarded(guest, address)
	return current
}

// refreshGuard is for before a command. It writes the guard of a running sandbox again if the host has gained an
// address, or if it has none. Only then does it take the name's lock, which the caller must not hold.
func (s *Sandbox) refreshGuard(ctx context.Context) error {
	if s.guardIsCurrent() {
		return nil
	}
	held, err := s.entry.lock(ctx, false)
	if err != nil {
		return err
	}
	defer held.release()
	if err := s.m.guardRecorded(s.entry); err != nil {
		return classify(fmt.Errorf("guard the network of sandbox %q: %w", s.Name(), err))
	}
	return nil
}
