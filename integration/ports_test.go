//go:build integration

package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// serveEcho starts a server on an address of a sandbox. It reads to the end, and answers with its host name and that.
func (h *host) serveEcho(name, address string, port int) {
	h.t.Helper()
	h.ok("exec", name, "python3", "-c", `import os, socket, sys
address = sys.argv[1]
family = socket.AF_INET6 if ":" in address else socket.AF_INET
server = socket.create_server((address, int(sys.argv[2])), family=family)
if os.fork(): sys.exit()
os.closerange(0, 3)
for _ in range(1000):
    with server.accept()[0] as client:
        try: client.sendall(socket.gethostname().encode() + b" " + client.makefile("rb").read())
        except OSError: pass`, address, fmt.Sprint(port))
}

// talk sends a text and a half close, and returns the answer or the error.
func talk(conn net.Conn, text string) string {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, text) // reading reports a failure
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, err := io.ReadAll(conn)
	if err != nil {
		return err.Error()
	}
	return string(answer)
}

func talkAt(address string, port int) string {
	conn, err := net.Dial("tcp", net.JoinHostPort(address, fmt.Sprint(port)))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "refused"
	} else if err != nil {
		return err.Error()
	}
	return talk(conn, "hello")
}

func TestKernelDialReachesTheLoopbackOfAnOfflineSandbox(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.serveEcho("box", "127.0.0.1", 80)
	h.serveEcho("box", "::1", 81)
	sb, err := h.manager().Get(t.Context(), "box")
	succeed(t, err)
	large := strings.Repeat("data", 1<<16)
	for _, port := range []int{80, 81} {
		conn, err := sb.Dial(t.Context(), port)
		succeed(t, err)
		expect(t, "the whole answer", talk(conn, large) == "box "+large, true)
	}
	onHost := tellAddress(t, "127.0.0.1")
	_, err = sb.Dial(t.Context(), onHost)
	expect(t, "a port of the host is not the sandbox's", errors.Is(err, syscall.ECONNREFUSED), true)
	_, err = sb.Dial(t.Context(), 65536+80)
	expect(t, "a port out of range", errors.Is(err, sandbox.ErrInvalid), true)
}

func TestKernelAPublishedPortLastsAsLongAsItsSandbox(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	newTestNetwork(t) // no other test takes a port here
	h := newHost(t)
	h.create("web", "--network", "none", "--publish", "0:80", "--publish", "[::1]:8081:80")
	port := h.inspect("web").Ports[0]
	expect(t, "the default address", port.Address, netip.MustParseAddr("127.0.0.1"))
	shown := fmt.Sprintf("127.0.0.1:%d->80", port.HostPort)
	expect(t, "ls and inspect", strings.Count(h.ok("ls")+h.ok("inspect", "web"), shown), 2)
	expect(t, "another address of the host", talkAt(hostAddress, port.HostPort), "refused")

	for _, call := range [][]string{
		{"stop", "web"}, {"create", "web", "--memory", "1GiB"},
		{"create", "web", "--replace", "--publish", "0:80,[::1]:8081:80"},
	} {
		h.ok(call...)
		h.serveEcho("web", "127.0.0.1", 80)
		expect(t, fmt.Sprint("after ", call), talkAt("127.0.0.1", port.HostPort), "web hello")
		expect(t, "over IPv6", talkAt("::1", 8081), "web hello")
	}
	h.killRelay()
	h.ok("create", "web")
	expect(t, "after its relay died", talkAt("127.0.0.1", port.HostPort), "web hello")

	h.ok("fork", "web", "copy")
	expect(t, "a fork's ports", len(h.inspect("copy").Ports), 0)
	h.ok("rm", "web")
	expect(t, "after rm", talkAt("127.0.0.1", port.HostPort)+" "+talkAt("::1", 8081), "refused refused")
}

func TestAPortInUseIsAnErrorThatChangesNothing(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	tellAddressAt(t, "127.0.0.1", 8000)
	h.fails(1, "127.0.0.1:8000, which is already in use", "create", "web", "--network", "none", "-p", "8000:80")
	h.checkNoLeaks()

	h.create("web", "--network", "none", "-p", "8080:80")
	h.serveEcho("web", "0.0.0.0", 80)
	h.fails(1, "already in use", "create", "other", "--network", "none", "-p", "8080:80")
	h.fails(1, "already in use", "create", "web", "-p", "8000:80")
	h.fails(1, "already in use", "create", "web", "--replace", "-p", "8080:80,8000:80")
	h.fails(1, "already in use", "update", "web", "-p", "0.0.0.0:8080:80,8000:80")
	expect(t, "the port that it had", talkAt("127.0.0.1", 8080), "web hello")
	for _, malformed := range []string{"", "80:", "http:80", "1:2:3:4", "70000:80", "53:53/udp", "::1:80:80"} {
		h.fails(2, "publish", "update", "web", "--publish", malformed)
	}

	h.ok("update", "web", "-p", "0.0.0.0:8080:80,0:80")
	expect(t, "on another address", talkAt(hostAddress, 8080), "web hello")
	picked := h.inspect("web").Ports[1].HostPort
	h.ok("stop", "web")
	tellAddressAt(t, "127.0.0.1", picked)
	h.serveEcho("web", "0.0.0.0", 80)
	expect(t, "on a new pick", talkAt("127.0.0.1", h.inspect("web").Ports[1].HostPort), "web hello")
	h.ok("update", "web", "-p", "none")
	expect(t, "with none", talkAt(hostAddress, 8080), "refused")
}

func TestNoOtherSandboxReachesAPublishedPort(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("web", "-p", "8080:80", "-p", "0.0.0.0:8081:80", "--idle-timeout", "1h")
	h.serveEcho("web", "127.0.0.1", 80)
	n.fromOutside(func() {
		expect(t, "another machine", talkAt(hostAddress, 8080)+", "+talkAt(hostAddress, 8081), "refused, web hello")
	})
	const ask = `python3 -c 'import socket, sys
client = socket.create_connection((sys.argv[1], sys.argv[2]))
client.shutdown(socket.SHUT_WR)
print(client.recv(9))' %s %d 2>/dev/null; true`
	h.create("other")
	for list, opened := range map[string]string{"*": "0.0.0.0/0", "*.test": "127.0.0.0/8"} {
		h.ok("update", "other", "--allow-host", list, "--allow-private-net", opened)
		for _, address := range []string{"127.0.0.1", "loopback.test", testGateway, hostAddress, "host.test"} {
			for _, port := range []int{8080, 8081} {
				if said := h.sh("other", fmt.Sprintf(ask, address, port)); strings.Contains(said, "web") {
					t.Errorf("under %s, %s:%d is reached", list, address, port)
				}
			}
		}
	}
}

func TestAPublishedPortDoesNotKeepASandboxFromIdling(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("web", "--network", "none", "-p", "0:80", "--idle-timeout", "200ms")
	eventually(t, "it has stopped with its relay", func() bool {
		return h.inspect("web").State == sandbox.StateStopped && len(h.processes()) == 0
	})
}

func TestKilledRebuildLeavesThePortToTheBuildThatStands(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	create := []string{"create", "web", "--network", "none", "-p", "8080:80", "--replace"}
	h.ok(create...)
	check := func(bool) {
		h.serveEcho("web", "127.0.0.1", 80)
		expect(t, "the port", talkAt("127.0.0.1", 8080), "web hello")
		h.ok("stop", "web")
		expect(t, "after a stop", talkAt("127.0.0.1", 8080), "refused")
	}
	h.killAtEachStep(t, create, func([]string) { h.ok("create", "web") }, check)
}
