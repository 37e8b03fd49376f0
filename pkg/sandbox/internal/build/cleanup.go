package build

import (
	"context"
	"fmt"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Erase removes an entry whose lock is held. If it is interrupted, any later call finishes it.
func (h *Host) Erase(ctx context.Context, e records.Entry) error {
	var err error
	if len(records.NamesIn(e.Dir)) > 0 {
		err = e.Disown()
		if err == nil {
			_, err = h.RemoveLeftovers(context.WithoutCancel(ctx), e, nil, agentproto.StatusRemoved)
		}
		if err == nil {
			err = rootfs.RemoveAll(e.Draft())
		}
	}
	if err == nil {
		err = os.Remove(e.Dir)
	}
	if err != nil {
		return fmt.Errorf("remove sandbox %q: %w; `nativesandbox sweep` tries again", e.Name, err)
	}
	return nil
}

// RemoveLeftovers removes the builds, overlays and workspaces that keep does not name, and reports
// whether there were any. With no record to keep, it leaves only the draft.
func (h *Host) RemoveLeftovers(
	ctx context.Context, e records.Entry, keep *records.Record, why agentproto.Status,
) (found bool, err error) {
	garbage, err := h.haltOtherBuilds(ctx, e, keep, why)
	if err != nil {
		return true, err
	}
	if keep == nil {
		garbage = e.AllButDraft()
	} else {
		kept := h.Build(keep)
		if err := kept.undoHoldStill(); err != nil {
			return true, err
		}
		if len(garbage) > 0 {
			if err := kept.trimDisk(); err != nil {
				return true, err
			}
		}
		garbage = append(garbage, e.OtherWorkspaces(keep)...)
	}
	for _, path := range garbage {
		if err := rootfs.RemoveAll(path); err != nil {
			return true, err
		}
	}
	if len(garbage) == 0 {
		return false, nil
	}
	return true, h.imageStore(rootfs.Owner{}).Collect()
}

// haltOtherBuilds ends every build but that of keep, and lists the files of theirs that keep does not use.
func (h *Host) haltOtherBuilds(
	ctx context.Context, e records.Entry, keep *records.Record, why agentproto.Status,
) (garbage []string, err error) {
	for _, id := range records.NamesIn(e.Path("builds")) {
		if keep != nil && id == keep.ID {
			continue
		}
		other := h.folder(e, id)
		unused := []string{other.dir}
		if keep != nil && id == keep.OverlayID {
			unused = other.startFiles()
		}
		if len(unused) == 0 {
			continue
		}
		if err := other.Halt(ctx, why); err != nil {
			return nil, err
		}
		garbage = append(garbage, unused...)
	}
	return garbage, nil
}

// Retire ends the build and frees all but its files. It needs the name's lock.
func (b *Build) Retire(ctx context.Context) (freed bool, err error) {
	if len(b.startFiles()) == 0 {
		return false, nil
	}
	if err := b.Halt(context.WithoutCancel(ctx), agentproto.StatusExpired); err != nil {
		return true, err
	}
	// With no status it is not stopped, so no command starts it again.
	for _, path := range b.startFiles() {
		if err := rootfs.RemoveAll(path); err != nil {
			return true, err
		}
	}
	return true, nil
}
