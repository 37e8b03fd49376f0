package jshost

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// RuntimeFolder is the name, beside our binaries, of the folder that holds the
// worker with its loader, libraries, snapshot and prelude.
const RuntimeFolder = "nativesandbox-runtime"

// stagedAt is where each sandbox sees <root>/runtime.
const stagedAt = "/.nativesandbox"

// Runtime is a runtime folder.
type Runtime struct {
	jsproto.RuntimeInfo
	Dir string // as the worker sees it
}

// FindRuntime finds the installed runtime, in dir if that is set, and stages it in a state root.
func FindRuntime(dir, root string) (Runtime, error) {
	runtime, err := InstalledRuntime(dir)
	if err != nil {
		return runtime, err
	}
	return runtime.Stage(root)
}

// InstalledRuntime finds the runtime folder as the other helpers are found. Every way to run JavaScript
// starts here, so this is where an outdated V8 is refused.
func InstalledRuntime(dir string) (Runtime, error) {
	runtime, err := openInstalled(dir)
	if err != nil {
		return Runtime{}, err
	}
	if err := runtime.checkV8(); err != nil {
		return Runtime{}, err
	}
	return runtime, nil
}

func openInstalled(dir string) (Runtime, error) {
	found, err := libexec.Find(dir, RuntimeFolder)
	if err != nil {
		return Runtime{}, fmt.Errorf("JavaScript needs the worker, which links V8, so `go install` cannot build it; "+
			"install the .deb or the tarball, or run `make install` in a clone (no %s was found)", RuntimeFolder)
	}
	return OpenRuntime(found)
}

// OpenRuntime reads the runtime folder at dir.
func OpenRuntime(dir string) (Runtime, error) {
	runtime := Runtime{Dir: dir}
	encoded, err := os.ReadFile(filepath.Join(dir, jsproto.RuntimeInfoFile))
	if err == nil {
		err = json.Unmarshal(encoded, &runtime.RuntimeInfo)
	}
	if err == nil && !filepath.IsLocal(runtime.Digest) {
		err = errors.New("it has no digest")
	}
	if err != nil {
		return runtime, fmt.Errorf("the JavaScript runtime in %s is unusable; build or install it again: %w", dir, err)
	}
	return runtime, nil
}

// Stage makes the runtime visible to the sandboxes of a state root, and returns it as they
// see it. Each build has a folder of its own there, so an upgrade disturbs no running worker.
// Call it before each start of a worker, or the folder may be collected before the worker runs.
func (r Runtime) Stage(root string) (Runtime, error) {
	staged := Runtime{r.RuntimeInfo, path.Join(stagedAt, r.Digest)}
	runtimes := stagedRuntimes{root}
	added, err := runtimes.add(r)
	if err != nil {
		return staged, fmt.Errorf("copying the JavaScript runtime into %s: %w", runtimes.folder(), err)
	}
	if added {
		_ = runtimes.collect(r.Digest) // a sweep tries again, and reports why it cannot
	}
	return staged, nil
}

// add notes a use of a runtime, and copies it unless it is there.
func (s stagedRuntimes) add(r Runtime) (added bool, err error) {
	held, err := s.lock((*flock.Flock).RLock)
	if err == nil {
		defer held.Close()
		err = s.noteUse(r.Digest)
	}
	// A full disk must not keep a staged runtime from running. One with no note is collected with more care.
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return false, err
	}
	target := filepath.Join(s.folder(), r.Digest)
	if _, err := os.Stat(target); err == nil {
		return false, nil
	}
	draft, err := os.MkdirTemp(s.folder(), draftPrefix)
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(draft)
	if err := linkTree(r.Dir, draft); err != nil {
		return false, err
	}
	err = os.Rename(draft, target)
	if errors.Is(err, fs.ErrExist) { // another process was first
		return false, nil
	}
	return err == nil, err
}

func linkTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, name)
		if !entry.IsDir() {
			return LinkOrCopy(filepath.Join(from, name), target)
		}
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		return os.Chmod(target, 0o755) // whatever the umask: a workload is another user
	})
}

// LinkOrCopy gives a file a second name, or a copy that all can read and run where it cannot have one.
func LinkOrCopy(from, to string) error {
	info, err := os.Stat(from)
	if err == nil && info.Mode()&0o004 != 0 && os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Sync(), target.Close())
}

func (r Runtime) args(warm Warm) []string {
	return jsproto.WorkerArgs(r.Dir, "serve", r.Dir, string(warm.Profile), strconv.Itoa(warm.HeapMiB))
}
