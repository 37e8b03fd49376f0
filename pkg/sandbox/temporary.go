package sandbox

import (
	"context"
	"os"
	"strings"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

const (
	temporaryPrefix = "tmp-"
	ownerFile       = "owner" // locked by the process that made a temporary sandbox
)

// Temporary creates a throwaway sandbox, with a made-up name if spec has none.
// Remove it when done. If this process dies first, the sandbox's processes end
// at once, and the next Temporary or Sweep reclaims the rest.
func (m *Manager) Temporary(ctx context.Context, spec Spec) (*Sandbox, error) {
	if spec.Name == "" {
		spec.Name = temporaryPrefix + newID()
	}
	for _, name := range namesIn(m.entry("").dir) {
		if e := m.entry(name); strings.HasPrefix(name, temporaryPrefix) && !e.hasOwner() {
			if held, ok := e.tryLock(); ok {
				_ = m.sweepEntry(ctx, e, held, &SweepReport{}) // Sweep reports what cannot be reclaimed
				held.release()
			}
		}
	}
	sb, err := m.create(ctx, spec, true)
	return sb, classify(err)
}

// ownership is what the kernel lets go of when a temporary sandbox's owner dies.
type ownership struct {
	lock    *os.File
	control atomic.Pointer[agentproto.Conn] // the agent exits when it closes
}

func (s *Sandbox) own() error {
	file, err := os.OpenFile(s.entry.path(ownerFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	s.m.owned.Store(s.ID(), &ownership{lock: file})
	return holdLock(file)
}

func (m *Manager) ownershipOf(id string) *ownership {
	stored, _ := m.owned.Load(id)
	owned, _ := stored.(*ownership)
	return owned
}

func (m *Manager) letGo(id string) {
	if stored, ok := m.owned.LoadAndDelete(id); ok {
		owned := stored.(*ownership)
		owned.lock.Close()
		owned.keep(nil)
	}
}

// keep replaces the control socket of an earlier start.
func (o *ownership) keep(control *agentproto.Conn) {
	if earlier := o.control.Swap(control); earlier != nil {
		earlier.Close()
	}
}

func (e entry) hasOwner() bool {
	file, err := os.Open(e.path(ownerFile))
	if err != nil {
		return !os.IsNotExist(err)
	}
	defer file.Close()
	return isLocked(file)
}
