//go:build integration

package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// heldConnection is one that a background job of a sandbox made to the neighbour, and only reads from.
type heldConnection struct {
	h    *host
	peer net.Conn
	log  string // what the job has read, and "ended" after that
}

func holdConnection(n *testNetwork, h *host, name, address string) heldConnection {
	var listener net.Listener
	var err error
	n.fromOutside(func() { listener, err = net.Listen("tcp4", address+":0") })
	succeed(n.t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	h.sh(name, fmt.Sprintf("{ %s; echo ended; } >%d.log 2>/dev/null &", fetch(address, port), port))
	succeed(n.t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	peer, err := listener.Accept()
	succeed(n.t, err)
	n.t.Cleanup(func() { peer.Close() })
	succeed(n.t, peer.SetDeadline(time.Now().Add(patience)))
	held := heldConnection{h, peer, filepath.Join(h.inspect(name).Workspace, fmt.Sprint(port, ".log"))}
	held.expectLog("first ", "first ")
	return held
}

// expectLog sends some text, and waits until the job has logged what is wanted.
func (c heldConnection) expectLog(send, want string) {
	c.h.t.Helper()
	_, _ = io.WriteString(c.peer, send) // the connection may have ended
	var got []byte
	eventually(c.h.t, "the job has logged "+want, func() bool {
		got, _ = os.ReadFile(c.log)
		return len(got) >= len(want)
	})
	expect(c.h.t, "the job's log", string(got), want)
}

func TestKernelNetworkChangesWhileProcessesRun(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	n := newTestNetwork(t)
	n.fromOutside(func() { serveDNS(t, privateAddress) })
	h, port := newGuardedHost(n)
	h.create("job", "--network", "none")
	sleeper := h.sh("job", "sleep 900 >/dev/null 2>&1 & echo $!")

	h.ok("update", "job", "--network", "bridge", "--allow-private-net", otherPrivateAddress)
	h.expectReached("job", port, "outside.test")
	h.expectRefused("job", port, privateAddress)
	public, private := holdConnection(n, h, "job", outsideAddress), holdConnection(n, h, "job", otherPrivateAddress)

	h.ok("update", "job", "--allow-private-net", privateAddress+","+hostAddress)
	private.expectLog("second ", "first ended\n")
	if _, err := private.peer.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the peer was not told that the connection has ended")
	}
	public.expectLog("second ", "first second ")
	h.expectReached("job", port, privateAddress, hostAddress)
	h.expectRefused("job", port, otherPrivateAddress)

	h.ok("update", "job", "--network", "none")
	public.expectLog("third ", "first second ended\n")
	expect(t, "links", h.sh("job", "ls /sys/class/net"), "lo")
	expect(t, "the address", h.inspect("job").Address, "")
	expect(t, "the host's links", len(h.links()), 0)

	h.ok("update", "job", "--network", "bridge")
	h.expectReached("job", port, outsideAddress)
	expect(t, "both refusals are still counted", h.blocked("job") >= 2, true)
	h.sh("job", "kill -0 "+sleeper)
}

func TestKilledNetworkUpdateLeavesTheNetworkOfTheRecord(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	h.create("job")
	check := func(bool) {
		links := h.sh("job", "echo $(ls /sys/class/net)") // a command first settles the update
		if h.inspect("job").Limits.Network == sandbox.NetworkNone {
			expect(t, "links", links, "lo")
			expect(t, "the host's links", fmt.Sprint(h.links()), "[]")
			return
		}
		h.expectReached("job", port, outsideAddress)
		h.expectRefused("job", port, privateAddress)
		expect(t, "the bridge, its table and the port", len(h.links()), 3)
	}
	for from, to := range map[string]string{"none": "bridge", "bridge": "none"} {
		prepare := func([]string) { h.ok("update", "job", "--network", from) }
		h.killAtEachStep(t, []string{"update", "job", "--network", to}, prepare, check)
	}
}
