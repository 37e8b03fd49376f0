package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// containerd/cgroups is of no use in this file. Its Freeze and Thaw wait with no deadline, and on v2 Freeze does
// not wait for the processes. It signals them by pids that may have been reused, and only with SIGKILL.

// pollTimeout bounds the wait for the kernel to freeze or to kill a group.
const pollTimeout = 30 * time.Second

// FreezerFile is the control that Freeze and Thaw write.
func (g Group) FreezerFile() string {
	if g.IsUnified() {
		return g.workFile("cgroup.freeze")
	}
	return g.workFile("freezer.state")
}

// Freeze suspends every process in Work, and waits until they all are.
func (g Group) Freeze(ctx context.Context) error {
	if err := pollUntil(ctx, g.tryFreeze); err != nil {
		return errors.Join(fmt.Errorf("freeze: %w", err), g.Thaw())
	}
	return nil
}

// tryFreeze asks the kernel to freeze Work, and reports whether it has finished.
func (g Group) tryFreeze() (bool, error) {
	if g.IsUnified() {
		if err := write(g.FreezerFile(), "1"); err != nil {
			return false, err
		}
		events, err := g.read("cgroup.events")
		return strings.Contains(events, "frozen 1"), err
	}
	if err := write(g.FreezerFile(), "FROZEN"); err != nil {
		return false, err
	}
	state, err := g.read("freezer.state")
	return state == "FROZEN", err
}

// Thaw undoes Freeze.
func (g Group) Thaw() error {
	if g.IsUnified() {
		return write(g.FreezerFile(), "0")
	}
	return write(g.FreezerFile(), "THAWED")
}

// Frozen reports whether Work is frozen or on its way there.
func (g Group) Frozen() bool {
	state, _ := os.ReadFile(g.FreezerFile())
	return len(state) > 0 && (state[0] == '1' || state[0] == 'F')
}

// Terminate sends SIGTERM to the processes in Work, resumes them if they are frozen,
// and waits for them until ctx ends.
func (g Group) Terminate(ctx context.Context) error {
	g.freezeBriefly(ctx)
	signalAll(g.Path("pids", Work), syscall.SIGTERM)
	g.thawAll(g.Path("freezer", Work))
	return pollUntil(ctx, func() (bool, error) { return !signalAll(g.Path("pids", Work), 0), nil })
}

// freezeBriefly freezes Work before its processes are signalled one by one. Otherwise one could fork its way
// past the list, or see another die and act on it. A process that is slow to freeze, as in a wait for a
// disk, runs no more of its own code either, so the wait is short.
func (g Group) freezeBriefly(ctx context.Context) {
	const patience = 100 * time.Millisecond
	if g.number("pids.current") == 0 {
		return // freezing on v1 costs time even then
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = pollUntil(ctx, g.tryFreeze)
}

// thawAll thaws dir and the cgroups beneath it, which a supervisor that was killed may have left frozen.
func (g Group) thawAll(dir string) {
	for _, child := range children(dir) {
		g.thawAll(child)
	}
	if g.IsUnified() {
		_ = write(filepath.Join(dir, "cgroup.freeze"), "0")
	} else {
		_ = write(filepath.Join(dir, "freezer.state"), "THAWED")
	}
}

// Destroy kills every process in the group and removes it. What is already gone counts as removed.
func (g Group) Destroy(ctx context.Context) error {
	if len(g.Dirs) == 0 {
		return nil
	}
	var last error
	err := pollUntil(ctx, func() (bool, error) {
		g.freezeBriefly(ctx)
		alive := signalAll(g.Path("pids"), syscall.SIGKILL)
		g.thawAll(g.Path("freezer", Work)) // on v1 a frozen process does not die
		if alive {
			alive = !g.awaitSupervisor()
		}
		if alive {
			last = errors.New("a process outlives SIGKILL, perhaps stuck on a disk or a network mount")
			return false, nil
		}
		for _, folder := range g.Folders() {
			// These two are known, and finding them costs more than removing them.
			_ = removeTree(filepath.Join(folder, Work))
			_ = syscall.Rmdir(filepath.Join(folder, Agent))
			last = removeTree(folder)
			if errors.Is(last, syscall.EBUSY) {
				return false, nil
			}
			if last != nil {
				return false, last
			}
		}
		return true, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(last, err)
	}
	if err != nil {
		return fmt.Errorf("remove cgroup %s: %w", g.Path("pids"), err)
	}
	if g.Scope != "" {
		g.stopScope(ctx)
	}
	return nil
}

// awaitSupervisor waits briefly for the supervisor to exit, which polling would notice a millisecond or
// more late. It reports whether the group is empty.
func (g Group) awaitSupervisor() (empty bool) {
	const patienceMs = 20
	for _, pid := range processes(g.Path("pids", Agent)) {
		if fd, err := unix.PidfdOpen(pid, 0); err == nil {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, patienceMs)
			unix.Close(fd)
		}
	}
	return !signalAll(g.Path("pids"), 0)
}

// signalAll signals each process in and beneath dir, and reports whether there was one.
func signalAll(dir string, signal syscall.Signal) (found bool) {
	listed := processes(dir)
	found = len(listed) > 0
	// A pid may be reused once it has been read. A handle is of one process for
	// good, so one whose pid is still listed after it was opened is ours.
	for batch := range slices.Chunk(listed, 256) {
		handles := map[int]*os.Process{}
		for _, pid := range batch {
			handles[pid], _ = os.FindProcess(pid) // never fails on Linux
		}
		for _, pid := range processes(dir) {
			if handle := handles[pid]; handle != nil {
				_ = handle.Signal(signal)
			}
		}
		for _, handle := range handles {
			_ = handle.Release()
		}
	}
	for _, child := range children(dir) {
		found = signalAll(child, signal) || found
	}
	return found
}

func processes(dir string) (pids []int) {
	list, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(list)) {
		if pid, _ := strconv.Atoi(field); pid > 0 { // 0 is one of another pid namespace
			pids = append(pids, pid)
		}
	}
	return pids
}

func children(dir string) (dirs []string) {
	var stat unix.Stat_t
	err := unix.Stat(dir, &stat)
	if err != nil || stat.Nlink == 2 { // each child adds a link; this spares listing the controls
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

func removeTree(dir string) error {
	err := syscall.Rmdir(dir)
	if errors.Is(err, syscall.EBUSY) {
		for _, child := range children(dir) {
			if err := removeTree(child); err != nil {
				return err
			}
		}
		err = syscall.Rmdir(dir)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
		return nil
	}
	if _, statErr := os.Stat(dir); errors.Is(statErr, fs.ErrNotExist) {
		return nil // a read-only hierarchy says EROFS of what was never made
	}
	return &fs.PathError{Op: "rmdir", Path: dir, Err: err}
}

// pollUntil polls, since v1 has no event for any of this.
func pollUntil(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for pause := 500 * time.Microsecond; ; pause = min(pause+pause/4, 50*time.Millisecond) {
		ok, err := done()
		if ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
