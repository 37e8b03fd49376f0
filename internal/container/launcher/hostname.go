package launcher

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"golang.org/x/sys/unix"
)

// SendHostnameFiles gives the host the files by which it renames a spare, if there are any, and closes them.
func SendHostnameFiles(files []*os.File) error {
	if len(files) == 0 {
		return nil
	}
	defer agentproto.CloseAll(files)
	fd, err := unix.FcntlInt(launch.ControlFD, unix.F_DUPFD_CLOEXEC, 0) // the agent takes over the socket itself
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	host := agentproto.NewConn(fd)
	defer host.Close()
	return host.Send(struct{}{}, files...)
}
