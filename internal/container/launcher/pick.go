package launcher

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"golang.org/x/sys/unix"
)

// Pick serves launch.Pick until the host hangs up.
func Pick() {
	host := agentproto.NewConn(launch.ControlFD)
	for {
		mounts, err := host.Receive(&struct{}{})
		if err != nil || len(mounts) != 1 {
			return
		}
		fd, err := unix.Fspick(agentproto.Descriptor(mounts[0]), "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
		if err != nil {
			_ = host.Send(launch.Outcome{Error: os.NewSyscallError("fspick", err).Error()})
			return
		}
		_ = host.Send(launch.Outcome{}, os.NewFile(uintptr(fd), "file system context"))
	}
}
