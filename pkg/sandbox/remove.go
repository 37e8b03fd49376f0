package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Remove ends a sandbox and deletes it, workspace included, even if its record is damaged.
func (m *Manager) Remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	e := m.entry(name)
	held, err := e.lock(ctx, false)
	if err != nil {
		return err
	}
	defer held.release()
	rec, err := e.read()
	switch {
	case err == nil:
		defer m.letGo(rec.ID)
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged): // the first is an interrupted create or rm
	default:
		return err
	}
	return m.erase(ctx, e)
}

// erase removes an entry whose lock is held. If it is interrupted, any later call finishes it.
func (m *Manager) erase(ctx context.Context, e entry) error {
	var err error
	if len(namesIn(e.dir)) > 0 {
		if err = e.disown(); err == nil {
			_, err = m.tidy(context.WithoutCancel(ctx), e, nil, agentproto.StatusRemoved)
		}
		if err == nil {
			err = rootfs.RemoveAll(e.path(draftFile))
		}
	}
	if err == nil {
		err = os.Remove(e.dir)
	}
	if err != nil {
		return fmt.Errorf("remove sandbox %q: %w; `nativesandbox sweep` tries again", e.name, err)
	}
	return nil
}

// tidy removes the builds, overlays and workspaces that keep does not name, and reports
// whether there were any. With no record to keep, it leaves only the draft.
func (m *Manager) tidy(ctx context.Context, e entry, keep *record, why agentproto.Status) (found bool, err error) {
	garbage, err := m.haltOtherBuilds(ctx, e, keep, why)
	if err != nil {
		return true, err
	}
	if keep == nil {
		garbage = e.allButDraft()
	} else {
		kept := m.handle(keep)
		if err := kept.build.letRun(); err != nil {
			return true, err
		}
		if len(garbage) > 0 {
			if err := kept.trimDisk(); err != nil {
				return true, err
			}
		}
		garbage = append(garbage, e.otherWorkspaces(keep)...)
	}
	for _, path := range garbage {
		if err := rootfs.RemoveAll(path); err != nil {
			return true, err
		}
	}
	return len(garbage) > 0, nil
}

// haltOtherBuilds ends every build but that of keep, and lists the files of theirs that keep does not use.
func (m *Manager) haltOtherBuilds(
	ctx context.Context, e entry, keep *record, why agentproto.Status,
) (garbage []string, err error) {
	for _, id := range namesIn(e.path("builds")) {
		if keep != nil && id == keep.ID {
			continue
		}
		other := m.build(e, id)
		unused := []string{other.dir}
		if keep != nil && id == keep.OverlayID {
			unused = other.startFiles()
		}
		if len(unused) == 0 {
			continue
		}
		if err := other.halt(ctx, why); err != nil {
			return nil, err
		}
		garbage = append(garbage, unused...)
	}
	return garbage, nil
}

func (e entry) allButDraft() (paths []string) {
	for _, name := range namesIn(e.dir) {
		if name != draftFile {
			paths = append(paths, e.path(name))
		}
	}
	return paths
}

func (e entry) otherWorkspaces(keep *record) (paths []string) {
	if _, err := os.Lstat(e.workspace(keep.WorkspaceID)); err != nil {
		return nil // the record may be what is wrong
	}
	for _, id := range namesIn(e.path("workspaces")) {
		if id != keep.WorkspaceID {
			paths = append(paths, e.workspace(id))
		}
	}
	return paths
}

// Sweep frees what stopped, dead and expired sandboxes still hold, and finishes
// or undoes interrupted calls. It never deletes a named sandbox's files, and
// leaves damaged records alone. An error with one sandbox does not end it.
func (m *Manager) Sweep(ctx context.Context) (SweepReport, error) {
	report := SweepReport{Stopped: []string{}, Retired: []string{}, Cleaned: []string{}}
	names, err := m.names()
	errs := []error{err}
	for _, name := range names {
		e := m.entry(name)
		held, err := e.lock(ctx, false)
		if err == nil {
			err = m.sweepEntry(ctx, e, held, &report)
			held.release()
		}
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			errs = append(errs, err)
		}
	}
	return report, errors.Join(append(errs, m.bridge.Prune(), m.sweepImages())...)
}

func (m *Manager) sweepEntry(ctx context.Context, e entry, held lock, report *SweepReport) error {
	note := func(list *[]string, err error) error {
		if err == nil {
			*list = append(*list, e.name)
		}
		return err
	}
	rec, err := e.read()
	if errors.Is(err, ErrNotFound) || err == nil && rec.Temporary && !e.hasOwner() {
		return note(&report.Cleaned, m.erase(ctx, e))
	} else if err != nil {
		return err
	}
	if found, err := m.tidy(ctx, e, rec, agentproto.StatusRebuilt); found {
		if err := note(&report.Cleaned, err); err != nil {
			return err
		}
	}
	sb := m.handle(m.settled(ctx, held, rec))
	switch state := sb.state(); {
	case state == StateExpired:
		freed, err := sb.retire(ctx)
		if !freed {
			return err
		}
		return note(&report.Retired, err)
	case (state == StateStopped || state == StateDead) && exists(sb.build.path(resourcesFile)):
		return note(&report.Stopped, sb.build.halt(ctx, agentproto.StatusStopped))
	}
	return nil
}

// Retire ends the build now and frees all but its files, as Sweep does past its
// MaxLifetime. It reports whether there was anything to free. The next Create rebuilds it.
func (s *Sandbox) Retire(ctx context.Context) (bool, error) {
	held, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.release()
	return s.retire(ctx)
}

// retire needs the entry's lock.
func (s *Sandbox) retire(ctx context.Context) (freed bool, err error) {
	if len(s.build.startFiles()) == 0 {
		return false, nil
	}
	if err := s.build.halt(context.WithoutCancel(ctx), agentproto.StatusExpired); err != nil {
		return true, err
	}
	// With no status it is not stopped, so no command starts it again.
	for _, path := range s.build.startFiles() {
		if err := rootfs.RemoveAll(path); err != nil {
			return true, err
		}
	}
	return true, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
