package agent

import (
	"errors"
	"fmt"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// lendWatcher makes an inotify instance for the host, because the kernel charges an instance
// and its watches to the user namespace that made it. So they come out of the sandbox's own share.
func lendWatcher(conn *agentproto.Conn) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if errors.Is(err, unix.EMFILE) {
		return failure{kind: agentproto.FailedNoWatcher}
	}
	if err != nil {
		return fmt.Errorf("make an inotify instance: %w", err)
	}
	instance := os.NewFile(uintptr(fd), "inotify")
	err = conn.Send(replyTo(nil), instance)
	instance.Close()
	if err == nil {
		<-whenHungUp(conn)
	}
	return nil
}
