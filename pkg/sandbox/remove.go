package sandbox

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Remove ends a sandbox and deletes it, workspace included, even if its record is damaged.
func (m *Manager) Remove(ctx context.Context, name string) error {
	if err := records.CheckName(name); err != nil {
		return err
	}
	e := m.host.Records.Entry(name)
	held, err := e.Lock(ctx, false)
	if err != nil {
		return err
	}
	defer held.Release()
	rec, err := e.Read()
	switch {
	case err == nil:
		defer m.host.GiveUpOwnership(rec.ID)
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged): // the first is an interrupted create or rm
	default:
		return err
	}
	return m.host.Erase(ctx, e)
}

// Retire ends the build now and frees all but its files, as Sweep does past its
// MaxLifetime. It reports whether there was anything to free. The next Create rebuilds it.
func (s *Sandbox) Retire(ctx context.Context) (bool, error) {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.Release()
	return s.build.Retire(ctx)
}
