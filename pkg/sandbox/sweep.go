package sandbox

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Sweep frees what stopped, dead and expired sandboxes still hold, finishes or undoes interrupted calls,
// and removes the JavaScript runtimes that nothing uses and the spares of pools that have died. It never deletes
// a named sandbox's files, and leaves damaged records alone. An error with one sandbox does not end it.
func (m *Manager) Sweep(ctx context.Context) (SweepReport, error) {
	report := SweepReport{Stopped: []string{}, Retired: []string{}, Cleaned: []string{}}
	names, err := m.host.Records.Names()
	errs := []error{err}
	for _, name := range names {
		e := m.host.Records.Entry(name)
		held, err := e.Lock(ctx, false)
		if err == nil {
			err = m.sweepEntry(ctx, e, held, &report)
			held.Release()
		}
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			errs = append(errs, err)
		}
	}
	errs = append(errs, m.host.SweepSpares(ctx))
	errs = append(errs, m.host.Bridge.Prune(), m.sweepImages(), jshost.CollectRuntimes(m.host.Libexec, m.Root()))
	return report, errors.Join(errs...)
}

func (m *Manager) sweepEntry(ctx context.Context, e records.Entry, held records.Lock, report *SweepReport) error {
	note := func(list *[]string, err error) error {
		if err == nil {
			*list = append(*list, e.Name)
		}
		return err
	}
	rec, err := e.Read()
	if errors.Is(err, ErrNotFound) || err == nil && rec.Temporary && !e.HasOwner() {
		return note(&report.Cleaned, m.host.Erase(ctx, e))
	} else if err != nil {
		return err
	}
	found, err := m.host.RemoveLeftovers(ctx, e, rec, agentproto.StatusRebuilt)
	if found {
		if err := note(&report.Cleaned, err); err != nil {
			return err
		}
	}
	current := m.host.Build(m.host.Settled(ctx, held, rec))
	state := current.State()
	switch {
	case state == build.Expired:
		freed, err := current.Retire(ctx)
		if !freed {
			return err
		}
		return note(&report.Retired, err)
	case (state == build.Stopped || state == build.Dead) && current.HoldsResources():
		return note(&report.Stopped, current.Halt(ctx, agentproto.StatusStopped))
	}
	return nil
}
