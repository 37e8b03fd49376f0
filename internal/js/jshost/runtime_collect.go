package jshost

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

const (
	// keepAfterUse covers the time from Stage until the worker's process can be seen. No start takes this long.
	keepAfterUse = 10 * time.Minute
	// keepAfterCreate covers the time from the creation of a worker's sandbox until then.
	keepAfterCreate = time.Minute

	// draftPrefix starts the name of a folder that is being staged or removed.
	draftPrefix = ".draft-"
)

// stagedRuntimes are those of one state root:
//
//	runtime/DIGEST/      what the sandboxes see
//	runtime-uses/DIGEST  an empty file, modified each time that a worker is about to start
//
// The lock is on runtime-uses, since a workload could take one on the folder that it sees.
// It is held shared to stage a runtime, and exclusively to remove one.
type stagedRuntimes struct{ root string }

func (s stagedRuntimes) folder() string { return filepath.Join(s.root, "runtime") }
func (s stagedRuntimes) uses() string   { return filepath.Join(s.root, "runtime-uses") }

func (s stagedRuntimes) lock(take func(*flock.Flock) error) (*flock.Flock, error) {
	if err := os.MkdirAll(s.uses(), 0o700); err != nil {
		return nil, err
	}
	held := flock.New(s.uses(), flock.SetFlag(os.O_RDONLY))
	return held, take(held)
}

// noteUse relies on the kernel, which sets the time of a file that is truncated even if it was empty.
func (s stagedRuntimes) noteUse(digest string) error {
	return os.WriteFile(filepath.Join(s.uses(), digest), nil, 0o600)
}

// CollectRuntimes removes the staged runtimes of a state root that no worker runs or is about to run.
// It keeps the installed one, which is in dir if that is set.
func CollectRuntimes(dir, root string) error {
	installed, _ := openInstalled(dir) // with none installed, there is none to keep
	if err := (stagedRuntimes{root}).collect(installed.Digest); err != nil {
		return fmt.Errorf("remove unused JavaScript runtimes: %w", err)
	}
	return nil
}

func (s stagedRuntimes) collect(keep string) error {
	var others []string
	for _, name := range records.NamesIn(s.folder()) {
		if name != keep && name != relayproto.TrustDir {
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return nil
	}
	held, err := s.lock((*flock.Flock).Lock)
	if err != nil {
		return err
	}
	defer held.Close()
	// A worker is first about to start and then runs, so to look in that order misses none.
	starting := s.sandboxIsStarting()
	running, err := runningDigests()
	if err != nil {
		return err
	}
	for _, name := range others {
		if !running[name] && !s.mayBeAboutToRun(name, starting) {
			err = errors.Join(err, s.remove(name))
		}
	}
	return err
}

func (s stagedRuntimes) mayBeAboutToRun(name string, sandboxIsStarting bool) bool {
	path := filepath.Join(s.folder(), name)
	if strings.HasPrefix(name, draftPrefix) {
		return modifiedLately(path) // a release that takes no lock may be filling it
	}
	use := filepath.Join(s.uses(), name)
	if _, err := os.Lstat(use); !errors.Is(err, fs.ErrNotExist) {
		return modifiedLately(use)
	}
	// It was staged by a release that notes no uses.
	return sandboxIsStarting || isStillInstalled(path)
}

func modifiedLately(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || time.Since(info.ModTime()) < keepAfterUse
}

// isStillInstalled reports whether a staged runtime shares its files with an installed one. It then takes no space.
func isStillInstalled(path string) bool {
	var stat syscall.Stat_t
	err := syscall.Lstat(filepath.Join(path, jsproto.RuntimeInfoFile), &stat)
	return err == nil && stat.Nlink > 1
}

// sandboxIsStarting reports whether any sandbox is locked, or is a new throwaway one, as a worker's is.
func (s stagedRuntimes) sandboxIsStarting() bool {
	store := records.Store{Root: s.root}
	names, err := store.Names()
	if err != nil {
		return true
	}
	for _, name := range names {
		entry := store.Entry(name)
		held, free := entry.TryLock()
		if !free {
			return true
		}
		held.Release()
		rec, err := entry.Read()
		if err == nil && entry.HasOwner() && time.Since(rec.CreatedAt) < keepAfterCreate {
			return true
		}
	}
	return false
}

// runningDigests names the runtimes of the host's workers, whose command lines start with their runtime's folder.
// A process that only pretends to be a worker can do no more than keep a runtime.
func runningDigests() (map[string]bool, error) {
	processes, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	digests := map[string]bool{}
	for _, process := range processes {
		if _, err := strconv.Atoi(process.Name()); err != nil {
			continue
		}
		rest, isWorker := bytes.CutPrefix(commandLineStart(process.Name()), []byte(stagedAt+"/"))
		if isWorker {
			digest, _, _ := bytes.Cut(rest, []byte("/"))
			digests[string(digest)] = true
		}
	}
	return digests, nil
}

// commandLineStart returns nothing for a process that has ended.
func commandLineStart(pid string) []byte {
	file, err := os.Open(filepath.Join("/proc", pid, "cmdline"))
	if err != nil {
		return nil
	}
	defer file.Close()
	start := make([]byte, 512)
	n, _ := file.Read(start)
	return start[:n]
}

// remove takes a runtime's name away first, so that a call that is killed leaves no part of one under it.
func (s stagedRuntimes) remove(name string) error {
	path := filepath.Join(s.folder(), name)
	if strings.HasPrefix(name, draftPrefix) {
		return os.RemoveAll(path)
	}
	draft := filepath.Join(s.folder(), draftPrefix+name)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	err := os.Rename(path, draft)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // another call may have had the lock first
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(s.uses(), name)), os.RemoveAll(draft))
}
