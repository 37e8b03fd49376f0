package sandbox

import (
	"context"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

const temporaryPrefix = "tmp-"

// Temporary creates a throwaway sandbox, with a made-up name if spec has none.
// Remove it when done. If this process dies first, the sandbox's processes end
// at once, and the next Temporary or Sweep reclaims the rest.
func (m *Manager) Temporary(ctx context.Context, spec Spec) (*Sandbox, error) {
	if spec.Name == "" {
		spec.Name = temporaryPrefix + records.NewID()
	}
	m.sweepOwnerless(ctx)
	sb, err := m.create(ctx, spec, true)
	return sb, build.Classify(err)
}

// sweepOwnerless reclaims the throwaway sandboxes and spares whose owners have died. Sweep reports what it cannot.
func (m *Manager) sweepOwnerless(ctx context.Context) {
	for _, name := range records.NamesIn(m.host.Records.Entry("").Dir) {
		e := m.host.Records.Entry(name)
		if e.IsSpare() {
			_ = m.host.SweepSpare(ctx, e)
		}
		if !strings.HasPrefix(name, temporaryPrefix) || e.HasOwner() {
			continue
		}
		if held, ok := e.TryLock(); ok {
			_ = m.sweepEntry(ctx, e, held, &SweepReport{})
			held.Release()
			_ = m.sweepImages() // its owner may have left checkpoints
		}
	}
}
