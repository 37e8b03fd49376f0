package agent

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// serveSockets answers each request on the connection with a new socket, whatever its Op.
// So the host can pass the connection to a helper, which can do nothing else with it.
func (a *agent) serveSockets(conn *agentproto.Conn, request agentproto.Request) {
	a.endCall(conn) // it may stay open for good, and must not keep the sandbox from idling
	for sendSocket(conn, request.IPv6) == nil {
		request = agentproto.Request{}
		files, err := conn.Receive(&request)
		if err != nil {
			return
		}
		agentproto.CloseAll(files)
	}
}

func sendSocket(conn *agentproto.Conn, ipv6 bool) error {
	family := unix.AF_INET
	if ipv6 {
		family = unix.AF_INET6
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return conn.Send(replyTo(err))
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	return conn.Send(replyTo(nil), socket)
}
