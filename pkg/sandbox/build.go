package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"golang.org/x/sys/unix"
)

// The files of a build. All but the overlay are of its latest start.
const (
	overlayDir    = "overlay"
	socketFile    = "agent.sock"
	statusFile    = "status"
	resourcesFile = "resources.json"
	agentFile     = "agent.json"
)

// build is the folder of one build of a sandbox.
type build struct {
	m       *Manager
	id, dir string
}

func (m *Manager) build(e entry, id string) build { return build{m, id, e.path("builds", id)} }

// overlayPath is in the folder of the build that began the overlay. With a disk, it holds only the claim on the image.
func (s *Sandbox) overlayPath() string { return s.entry.path("builds", s.record.OverlayID, overlayDir) }

// startFiles lists all that is in the build's folder but an overlay.
func (b build) startFiles() (paths []string) {
	for _, name := range namesIn(b.dir) {
		if name != overlayDir {
			paths = append(paths, b.path(name))
		}
	}
	return paths
}

func (b build) path(name string) string { return filepath.Join(b.dir, name) }

// resources are what a start takes from the kernel. They are written before they are taken.
type resources struct {
	Cgroup cgroup.Group `json:"cgroup"`
	Bridge bool         `json:"bridge"`
}

// agentInfo describes the agent of the latest start.
type agentInfo struct {
	PID      int                  `json:"pid"`
	Address  string               `json:"address,omitempty"`
	Features []agentproto.Feature `json:"features,omitempty"`
}

func (b build) cgroupName() string { return fmt.Sprintf("nativesandbox-%08x-%s", b.m.rootHash(), b.id) }

// resources returns none if the file is missing or torn, as it is only before any was taken or after a power cut.
func (b build) resources() (taken resources) {
	b.load(resourcesFile, &taken)
	for _, dir := range taken.Cgroup.Dirs {
		if !strings.HasSuffix(strings.TrimSuffix(dir, ".scope"), "-"+b.id) {
			return resources{Bridge: taken.Bridge} // never kill a cgroup that is not this build's
		}
	}
	return taken
}

func (b build) load(name string, into any) {
	if encoded, err := os.ReadFile(b.path(name)); err == nil {
		_ = json.Unmarshal(encoded, into)
	}
}

func (b build) save(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(b.path(name), encoded, 0o600)
}

// state is StateRunning, StateStopped, StateExpired or StateDead.
func (b build) state() State {
	file, err := os.Open(b.path(statusFile))
	if errors.Is(err, fs.ErrNotExist) {
		return StateDead
	} else if err != nil {
		return StateRunning // unknown must not cost it its overlay; whatever comes next meets the same error
	}
	defer file.Close()
	alive := isLocked(file) // first: an agent writes why it ends before it lets go
	switch readStatus(file) {
	case agentproto.StatusRunning:
		if alive {
			return StateRunning
		}
	case agentproto.StatusIdle, agentproto.StatusStopped:
		return StateStopped
	case agentproto.StatusExpired:
		return StateExpired
	}
	return StateDead
}

func readStatus(file *os.File) agentproto.Status {
	var status [1]byte
	_, _ = file.ReadAt(status[:], 0)
	return agentproto.Status(status[0])
}

// newStatus returns the locked status file of a new start. Commands of the last one keep theirs.
func (b build) newStatus() (*os.File, error) {
	draft := b.path(statusFile + ".draft")
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err = file.Write([]byte{byte(agentproto.StatusStopped)}); err == nil {
		err = holdLock(file)
	}
	if err == nil {
		err = os.Rename(draft, b.path(statusFile))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// mark tells running commands why they are about to end. A sandbox that has already ended keeps its reason.
func (b build) mark(why agentproto.Status) error {
	file, err := os.OpenFile(b.path(statusFile), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if isLocked(file) && readStatus(file) == agentproto.StatusRunning {
		_, err = file.WriteAt([]byte{byte(why)}, 0)
	}
	if errors.Is(err, syscall.ENOSPC) && why != agentproto.StatusStopped {
		return nil // a full copy-on-write disk must not keep rm from freeing it
	}
	return err
}

// halt ends the build's processes and gives back all that it took from the kernel. Its files stay.
func (b build) halt(ctx context.Context, why agentproto.Status) error {
	if err := b.mark(why); err != nil {
		return err
	}
	taken := b.resources()
	detached := make(chan error, 1)
	if taken.Bridge {
		go func() { detached <- b.m.bridge.Detach(b.id) }()
	} else {
		detached <- nil
	}
	if err := errors.Join(taken.Cgroup.Destroy(ctx), <-detached); err != nil {
		return err
	}
	for _, name := range []string{socketFile, agentFile, resourcesFile} {
		if err := unix.Unlink(b.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			return &fs.PathError{Op: "remove", Path: b.path(name), Err: err}
		}
	}
	return nil
}

// holdLock locks a file for as long as any process has this opening of it.
func holdLock(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

func isLocked(file *os.File) bool {
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) != nil || probe.Type != unix.F_UNLCK
}

// withSocket calls use with a new socket and the address of the build's, which is short however long its path is.
func (b build) withSocket(flags int, use func(fd int, address unix.Sockaddr) error) (int, error) {
	dir, err := unix.Open(b.dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	if err != nil {
		return -1, err
	}
	if err := use(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, socketFile)}); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func (b build) listen() (*os.File, error) {
	fd, err := b.withSocket(unix.SOCK_NONBLOCK, func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", b.path(socketFile), err)
	}
	return os.NewFile(uintptr(fd), socketFile), nil
}

func (b build) dial() (*agentproto.Conn, error) {
	fd, err := b.withSocket(unix.SOCK_NONBLOCK, unix.Connect)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", b.path(socketFile), err)
	}
	return agentproto.NewConn(fd), nil
}
