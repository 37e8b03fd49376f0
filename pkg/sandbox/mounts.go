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
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

const maxMounts = 64

// resolveMounts checks mounts, and returns them with clean targets and with sources that are absolute and free
// of links.
func (m *Manager) resolveMounts(asked []Mount) ([]Mount, error) {
	if len(asked) > maxMounts {
		return nil, errorOf(ErrInvalid, "%d mounts are more than the limit of %d; mount a folder that holds several",
			len(asked), maxMounts)
	}
	mounts := slices.Clone(asked)
	// The second round knows which folders these very mounts have let a sandbox write to.
	for _, known := range [][]Mount{nil, mounts} {
		for i := range asked {
			source, err := m.hostPath(asked[i].Source, known...)
			if err != nil {
				return nil, errorOf(ErrInvalid, "cannot mount %q: %w", asked[i].Source, err)
			}
			mounts[i].Source = source
			mounts[i].Target = path.Clean(asked[i].Target)
		}
	}
	for i, mount := range mounts {
		err := errors.Join(m.checkSource(mount), checkTarget(mount.Target))
		sameTarget := func(other Mount) bool { return other.Target == mount.Target }
		if err == nil && slices.ContainsFunc(mounts[:i], sameTarget) {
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
	case confined.Within(mount.Source, m.Root()) || confined.Within(m.Root(), mount.Source):
		return errors.New("it overlaps the state folder " + m.Root() + ", which no sandbox may see; " +
			"mount another folder, or move --root")
	case !info.IsDir() && !info.Mode().IsRegular(),
		isKernelPath(mount.Source) && !confined.Within("/dev/shm", mount.Source):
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
	for _, program := range libexec.Installed(m.host.Libexec) {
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
	case target == "/" || isKernelPath(target) || confined.Within(build.RuntimePath, target) ||
		confined.Within(launch.AgentPath, target):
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
	recorded := sync.OnceValues(m.host.Records.Readable)
	resolved, err := confined.Resolve(name, func(link string) (bound string, err error) {
		if confined.Within(m.Root(), link) {
			return filepath.Dir(link), nil
		}
		recs, err := recorded()
		mounts := slices.Clone(also)
		for _, rec := range recs {
			mounts = append(mounts, publicMounts(rec.Settings.Mounts)...)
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

// storedMounts returns mounts as a record has them, in order of target.
func storedMounts(mounts []Mount) []records.Mount {
	var stored []records.Mount
	for _, mount := range mounts {
		stored = append(stored, records.Mount(mount))
	}
	slices.SortFunc(stored, func(a, b records.Mount) int { return strings.Compare(a.Target, b.Target) })
	return stored
}

func publicMounts(stored []records.Mount) []Mount {
	mounts := make([]Mount, len(stored))
	for i, mount := range stored {
		mounts[i] = Mount(mount)
	}
	return mounts
}
