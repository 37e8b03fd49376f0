package netns

import (
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// connection is a TCP socket of a guest, whose peer is at another address than its own.
type connection struct {
	remote   netip.AddrPort
	accepted bool // the guest listens on its port, so the peer began it
}

// socketID is struct inet_diag_sockid of sock_diag(7). Its ports and addresses are in network order.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Link                  uint32
	Cookie                [2]uint32
}

// socketRequest is struct inet_diag_req_v2.
type socketRequest struct {
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               socketID
}

// socketReport is the start of struct inet_diag_msg.
type socketReport struct {
	Family, State uint8
	_             [2]byte
	ID            socketID
}

func (r socketReport) remote() netip.AddrPort {
	address := netip.AddrFrom16(r.ID.Remote).Unmap()
	if r.Family == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(r.ID.Remote[:4]))
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(r.ID.RemotePort[:]))
}

// abortConnections fails the chosen connections, so that a process which waits on one learns that it is over.
// They carry nothing any more in any case, so it is no error if the kernel lacks CONFIG_INET_DIAG_DESTROY.
func abortConnections(pid int, chosen func(connection) bool) {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return
	}
	if err := moveToGuest(conn, unix.NETLINK_SOCK_DIAG, pid); err != nil {
		return
	}
	defer conn.Close()
	sockets := append(listSockets(conn, unix.AF_INET), listSockets(conn, unix.AF_INET6)...)
	listening := map[[2]byte]bool{}
	for _, socket := range sockets {
		if socket.State == unix.BPF_TCP_LISTEN {
			listening[socket.ID.LocalPort] = true
		}
	}
	for _, socket := range sockets {
		if socket.State == unix.BPF_TCP_LISTEN || socket.ID.Local == socket.ID.Remote {
			continue
		}
		if chosen(connection{remote: socket.remote(), accepted: listening[socket.ID.LocalPort]}) {
			request := socketRequest{Family: socket.Family, Protocol: unix.IPPROTO_TCP, ID: socket.ID}
			askAboutSockets(conn, unix.SOCK_DESTROY, netlink.Acknowledge, request)
		}
	}
}

func listSockets(conn *netlink.Conn, family uint8) (sockets []socketReport) {
	request := socketRequest{Family: family, Protocol: unix.IPPROTO_TCP, States: ^uint32(1 << unix.BPF_TCP_TIME_WAIT)}
	for _, reply := range askAboutSockets(conn, unix.SOCK_DIAG_BY_FAMILY, netlink.Dump, request) {
		var socket socketReport
		if _, err := binary.Decode(reply.Data, binary.NativeEndian, &socket); err == nil {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}

// askAboutSockets returns no replies if the kernel refuses.
func askAboutSockets(
	conn *netlink.Conn, kind netlink.HeaderType, flags netlink.HeaderFlags, request socketRequest,
) []netlink.Message {
	data, _ := binary.Append(nil, binary.NativeEndian, request) // it fails only for a type of no fixed size
	header := netlink.Header{Type: kind, Flags: netlink.Request | flags}
	if _, err := conn.Send(netlink.Message{Header: header, Data: data}); err != nil {
		return nil
	}
	replies, _ := conn.Receive()
	return replies
}
