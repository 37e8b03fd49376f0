package build

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// RuntimePath is where every sandbox sees RuntimeDir, read-only.
const RuntimePath = "/.nativesandbox"

// Host is what the builds of one state root share.
type Host struct {
	Records  records.Store
	Bridge   *netns.Bridge
	Libexec  string    // holds the helper programs; if empty, they are looked for
	Progress io.Writer // is told of the layers that are pulled

	owned sync.Map // build id to the *ownership of each throwaway sandbox made here
}

// Build returns the build that a record names.
func (h *Host) Build(rec *records.Record) *Build {
	entry := h.Records.Entry(rec.Name)
	return &Build{folder: h.folder(entry, rec.ID), Entry: entry, Record: rec}
}

// RuntimeDir holds the staged JavaScript runtimes.
func (h *Host) RuntimeDir() string { return filepath.Join(h.Records.Root, "runtime") }

// Owner returns the host's ids behind the sandboxes' root.
func (h *Host) Owner() (rootfs.Owner, error) {
	ids, err := h.Records.HostIDs()
	return rootfs.Owner(ids), Classify(err)
}

// Images returns the image store.
func (h *Host) Images() (*rootfs.Store, error) {
	owner, err := h.Owner()
	return h.imageStore(owner), err
}

func (h *Host) imageStore(owner rootfs.Owner) *rootfs.Store {
	store := rootfs.NewStore(filepath.Join(h.Records.Root, "images"), owner)
	store.Libexec = h.Libexec
	store.Progress = h.Progress
	store.BuildDirs = h.overlayDirs
	return store
}

func (h *Host) overlayDirs() (dirs []string) {
	for _, name := range records.NamesIn(h.Records.Entry("").Dir) {
		entry := h.Records.Entry(name)
		for _, id := range records.NamesIn(entry.Path("builds")) {
			dirs = append(dirs, h.folder(entry, id).path(overlayDir))
		}
	}
	return dirs
}

func (h *Host) helper(name string) (string, error) {
	path, err := libexec.Find(h.Libexec, name)
	if err != nil {
		return "", errkind.Errorf(errkind.ErrUnsupported, "%w", err)
	}
	return filepath.EvalSymlinks(path)
}

// Classify gives the errors of the packages beneath this one their kind, and a full disk its remedy.
func Classify(err error) error {
	switch {
	case errors.Is(err, cgroup.ErrUnsupported), errors.Is(err, netns.ErrUnsupported), errors.Is(err,
		rootfs.ErrUnsupported), errors.Is(err, disk.ErrUnsupported):
		return errkind.Errorf(errkind.ErrUnsupported, "%w", err)
	case errors.Is(err, rootfs.ErrInvalid):
		return errkind.Errorf(errkind.ErrInvalid, "%w", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; free some space on the state folder's disk, for instance with `nativesandbox rm`", err)
	}
	return err
}
