package sandbox

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

const maxMounts = 64

// resolveMounts checks mounts, and returns them with clean targets and with sources that are absolute and free of links.
func (m *Manager) resolveMounts(asked []Mount) ([]Mount, error) {
	if len(asked) > maxMounts {
		return nil, errorOf(ErrInvalid, "%d mounts are more than the limit of %d; mount a folder that holds several", len(asked), maxMounts)
	}
	mounts := slices.Clone(asked)
	// The second round knows which folders these very mounts have let a sandbox write to.
	for _, known := range [][]Mount{nil, mounts} {
		for i := range asked {
			source, err := m.hostPath(asked[i].Source, known...)
			if err != nil {
				return nil, errorOf(ErrInvalid, "cannot mount %q: %w", asked[i].Source, err)
			}
			mounts[i].Source, mounts[i].Target = source, path.Clean(asked[i].Target)
		}
	}
	for i, mount := range mounts {
		err := errors.Join(m.checkSource(mount), checkTarget(mount.Target))
		if err == nil && slices.ContainsFunc(mounts[:i], func(other Mount) bool { return other.Target == mount.Target }) {
			err = errors.New("another mount has that target; give each its own")
		}
		if err != nil {
			return nil, errorOf(ErrInvalid, "cannot mount %q at %q: %w", asked[i].Source, asked[i].Target, err)
		}
	}
	return mounts, nil
}

func (m *Manager) checkSource(mount Mount) error {
	info, err := os.Stat(mount.Source)
	switch {
	case err != nil:
		return errors.New(errors.Unwrap(err).Error() + "; name a file or a folder that exists")
	case !utf8.ValidString(mount.Source):
		return errors.New("its path is not UTF-8; rename it")
	case confined.Within(mount.Source, m.root) || confined.Within(m.root, mount.Source):
		return errors.New("it overlaps the state folder " + m.root + ", which no sandbox may see; mount another folder, or move --root")
	case !info.IsDir() && !info.Mode().IsRegular(), isKernelPath(mount.Source) && !confined.Within("/dev/shm", mount.Source):
		return errors.New("only plain files and folders can be mounted")
	case mount.ReadOnly:
		return nil
	}
	for _, program := range m.ownPrograms() {
		if confined.Within(mount.Source, program) || confined.Within(program, mount.Source) {
			return errors.New("the sandbox could change " + program + "; add :ro, or use `nativesandbox cp`")
		}
	}
	return nil
}

// ownPrograms lists the installed files and folders that the host runs, and each link on the way to one.
func (m *Manager) ownPrograms() (paths []string) {
	noteLink := func(link string) (string, error) {
		paths = append(paths, link)
		return "", nil
	}
	for _, program := range libexec.Installed(m.libexec) {
		if resolved, err := confined.Resolve(program, noteLink); err == nil {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func checkTarget(target string) error {
	switch {
	case !path.IsAbs(target) || !utf8.ValidString(target) || strings.ContainsRune(target, 0):
		return errors.New("the target must be an absolute path, like /data")
	case target == "/" || isKernelPath(target) || confined.Within(runtimePath, target) || confined.Within(launch.AgentPath, target):
		return errors.New("the sandbox needs that target itself; choose another, like /data")
	}
	return nil
}

func isKernelPath(name string) bool {
	return confined.Within("/proc", name) || confined.Within("/sys", name) || confined.Within("/dev", name)
}

// hostPath resolves a path that the caller named. It refuses to follow a link out
// of a folder that a sandbox can write to: a workspace, a recorded mount, or one of also.
func (m *Manager) hostPath(name string, also ...Mount) (string, error) {
	if name == "" {
		return "", errorOf(ErrInvalid, "the host's path is empty; write . for the current folder")
	}
	recorded := sync.OnceValues(m.records)
	resolved, err := confined.Resolve(name, func(link string) (bound string, err error) {
		if confined.Within(m.root, link) {
			return filepath.Dir(link), nil
		}
		records, err := recorded()
		mounts := slices.Clone(also)
		for _, rec := range records {
			mounts = append(mounts, rec.Settings.Mounts...)
		}
		for _, mount := range mounts {
			if !mount.ReadOnly && confined.Within(mount.Source, link) && len(mount.Source) > len(bound) {
				bound = mount.Source
			}
		}
		return bound, err
	})
	if errors.Is(err, confined.ErrPlanted) {
		err = errorOf(ErrInvalid, "%w", err)
	}
	return resolved, err
}

// records returns those that can be read.
func (m *Manager) records() (records []*record, err error) {
	names, err := m.names()
	for _, name := range names {
		if rec, err := m.entry(name).read(); err == nil {
			records = append(records, rec)
		}
	}
	return records, err
}

func (s settings) writesToHost() bool {
	return slices.ContainsFunc(s.Mounts, func(mount Mount) bool { return !mount.ReadOnly })
}
