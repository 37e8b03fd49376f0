package agentclient

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// The files by which an agent is found, in the folder of its build.
const (
	SocketFile = "agent.sock"
	StatusFile = "status"
)

// ReadStatus reads an open StatusFile.
func ReadStatus(file *os.File) agentproto.Status {
	var status [1]byte
	_, _ = file.ReadAt(status[:], 0)
	return agentproto.Status(status[0])
}

// Listen makes the socket that an agent will serve.
func Listen(folder string) (*os.File, error) { return ListenAt(folder, SocketFile) }

// ListenAt makes a socket of any name in the folder of a build.
func ListenAt(folder, name string) (*os.File, error) {
	fd, err := withSocket(folder, name, func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", filepath.Join(folder, name), err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// DialAt connects to a socket in the folder of a build.
func DialAt(folder, name string) (*agentproto.Conn, error) {
	fd, err := withSocket(folder, name, unix.Connect)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", filepath.Join(folder, name), err)
	}
	return agentproto.NewConn(fd), nil
}

// withSocket calls use with a new socket and the address of another, which is short however long its path is.
func withSocket(folder, name string, use func(fd int, address unix.Sockaddr) error) (int, error) {
	dir, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	address := &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, name)}
	if err := use(fd, address); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
