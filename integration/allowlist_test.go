//go:build integration

package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestKernelAllowlistOpensOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	n := newInternet(t)
	h := n.h
	list := fmt.Sprintf("one.test,*.many.test,port.test:%d,other-port.test:1", n.port)
	h.create("job", "--allow-host", list)
	h.expectReached("job", n.port, "one.test", "ONE.test.", "a.b.many.test", "port.test")
	h.expectRefused("job", n.port, "other-port.test", outsideAddress, privateAddress, hostAddress)
	h.expectSilence("job", n.port, "hidden.test", "hidden.one.test", "many.test")
	h.expectSilence("job", n.port, "private.many.test", "host.many.test", "loopback.many.test")

	h.sh("job", fmt.Sprintf(`for server in %s %s; do
		bash -c "echo hidden >/dev/udp/$server/53; echo hidden >/dev/tcp/$server/53"; done; true`,
		privateAddress, outsideAddress))
	const datagram = `bash -c 'echo data >/dev/udp/%s/4000' 2>/dev/null && echo sent; true`
	expect(t, "UDP to a listed name", h.sh("job", fmt.Sprintf(datagram, "one.test")), "")
	expect(t, "UDP to an address", h.sh("job", fmt.Sprintf(datagram, outsideAddress)), "")
	expect(t, "ICMP", h.ok("exec", "job", "python3", "-c", `import socket, sys
ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
try: ping.sendto(b"\x08" + bytes(7), (sys.argv[1], 0))
except PermissionError: print("refused")`, outsideAddress), "refused")
	expect(t, "a name server heard of an unlisted name", n.wasAsked("hidden"), false)
	expect(t, "the refusals are counted", h.blocked("job") >= 10, true)

	h.ok("update", "job", "--allow-private-net", privateAddress+","+hostAddress+",127.0.0.0/8")
	h.expectReached("job", n.port, "private.many.test", "host.many.test")
	h.expectSilence("job", n.port, "loopback.many.test", privateAddress)

	h.ok("update", "job", "--allow-host", fmt.Sprintf("192.31.196.0/30:%d,%s", n.port, privateAddress))
	h.expectReached("job", n.port, outsideAddress, privateAddress)
	h.expectSilence("job", n.port, "one.test", otherPrivateAddress)
	expect(t, "UDP to a listed address", h.sh("job", fmt.Sprintf(datagram, privateAddress)), "")
}

func TestAListedNameOpensNoOtherAtItsAddress(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.serveWeb(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	n.h.create("job", "--allow-host", "one.test")
	for options, want := range map[string]string{
		"http://one.test":  "one.test",
		"https://one.test": "one.test",
		"one.test --next -sH 'Host: other.test' one.test": "one.test",
		"-H 'Host: other.test' http://one.test":           "",
		"--connect-to ::one.test: https://other.test":     "",
		"--connect-to ::" + outsideAddress + ": one.test": "",
	} {
		expect(t, options, n.h.sh("job", "curl -sk "+options+"; true"), want)
	}
}

func TestUpdateCutsTheConnectionsThatTheAllowlistLoses(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("job")
	before := holdConnection(n.testNetwork, h, "job", outsideAddress)
	h.ok("update", "job", "--allow-host", "kept.test,lost.test")
	before.expectLog("second ", "first ended\n")

	kept, lost := n.holdConnectionTo("job", "kept.test"), n.holdConnectionTo("job", "lost.test")
	h.ok("update", "job", "--allow-host", "kept.test")
	lost.expectLog("second ", "first ended\n")
	kept.expectLog("second ", "first second ")

	h.ok("update", "job", "--allow-host", "*")
	kept.expectLog("third ", "first second third ")
	h.expectReached("job", n.port, "lost.test", outsideAddress)

	h.ok("update", "job", "--network", "none")
	kept.expectLog("fourth ", "first second third ended\n")
	h.ok("update", "job", "--network", "bridge", "--allow-host", "none")
	h.expectSilence("job", n.port, "kept.test", outsideAddress)
}

// holdConnectionTo is holdConnection for a name of the neighbour.
func (n *internet) holdConnectionTo(name, target string) heldConnection {
	var listener *net.TCPListener
	var err error
	n.fromOutside(func() { listener, err = net.ListenTCP("tcp4", nil) })
	succeed(n.t, err, listener.SetDeadline(time.Now().Add(patience)))
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	n.h.sh(name, fmt.Sprintf("{ %s; echo ended; } >%d.log 2>/dev/null &", fetch(target, port), port))
	peer, err := listener.Accept()
	succeed(n.t, err)
	n.t.Cleanup(func() { peer.Close() })
	held := heldConnection{n.h, peer, filepath.Join(n.h.inspect(name).Workspace, fmt.Sprint(port, ".log"))}
	held.expectLog("first ", "first ")
	return held
}

func TestAClosedSandboxStaysClosedUnlessItIsOpened(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("job", "--allow-host", "one.test")
	expect(t, "the same list", h.create("job", "--allow-host", "One.Test").Action, "reused")
	h.ok("snapshot", "create", "job", "saved")
	for _, call := range [][]string{
		{"create", "job"}, {"create", "job", "--memory", "1GiB"}, {"create", "job", "--network", "bridge"},
		{"create", "job", "--replace"}, {"create", "job", "--from", "saved"}, {"stop", "job"},
	} {
		h.ok(call...)
		h.expectReached("job", n.port, "one.test")
		h.expectSilence("job", n.port, "other.test", outsideAddress)
	}
	const script = `await fetch("http://other.test/").catch((error) => console.log(error.message))`
	file := filepath.Join(t.TempDir(), "script.js")
	succeed(t, os.WriteFile(file, []byte(script), 0o644))
	if said := h.ok("js", "--sandbox", "job", file); !strings.Contains(said, "--allow-host") {
		t.Errorf("a script in the sandbox got %q", said)
	}
	expect(t, "opening it", h.create("job", "--allow-host", "*").Action, "rebuilt")
	h.expectReached("job", n.port, "other.test")

	h.create("offline", "--network", "none")
	h.create("offline", "--allow-host", "one.test")
	expect(t, "an offline one", h.inspect("offline").Limits.Network, sandbox.NetworkNone)
}

func TestADeadRelayOpensNothingAndTheNextCallStartsAnother(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("job", "--allow-host", "one.test")
	standIn := h.sh("job", "getent ahostsv4 one.test | head -1 | cut -d' ' -f1")
	tries := unreachable(n.port, "one.test", "other.test", standIn, outsideAddress)
	h.sh("job", "{ until [ -e go ]; do sleep 0.05; done; "+tries+"; echo status $?; } >log 2>&1 &")
	h.killRelay()
	workspace := h.inspect("job").Workspace
	succeed(t, os.WriteFile(filepath.Join(workspace, "go"), nil, 0o644))
	var log []byte
	eventually(t, "the job has tried", func() bool {
		log, _ = os.ReadFile(filepath.Join(workspace, "log"))
		return strings.Contains(string(log), "status")
	})
	expect(t, "without a relay", strings.TrimSpace(string(log)), "status 0")
	h.expectReached("job", n.port, standIn, "one.test")

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.relayPID()))
	succeed(t, err)
	for _, want := range []string{"Seccomp:\t2", "NoNewPrivs:\t1", "CapPrm:\t0000000000000000"} {
		expect(t, want, strings.Contains(string(status), want), true)
	}
}

func TestADeadRelayResetsWhatItCarried(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("job", "--allow-host", "one.test", "--publish", "8080:80")
	outbound := n.holdConnectionTo("job", "one.test").peer
	h.ok("exec", "job", "python3", "-c", `import os, socket, sys
server = socket.create_server(("127.0.0.1", 80))
if os.fork(): sys.exit()
os.closerange(0, 3)
client = server.accept()[0]
client.send(b"!")
client.recv(1)`)
	inbound, err := net.Dial("tcp", "127.0.0.1:8080")
	succeed(t, err)
	defer inbound.Close()
	succeed(t, inbound.SetDeadline(time.Now().Add(patience)), outbound.SetDeadline(time.Now().Add(patience)))
	_, err = inbound.Read(make([]byte, 1))
	succeed(t, err)

	h.killRelay()
	for name, conn := range map[string]net.Conn{"inbound": inbound, "outbound": outbound} {
		_, err := io.ReadAll(conn)
		expect(t, fmt.Sprint(name, " is reset: ", err), errors.Is(err, syscall.ECONNRESET), true)
	}
}

func TestDeniedRangesAreRefusedByAddressAndByName(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	h.create("job", "--allow-private-net", "198.0.0.0/8")
	held := holdConnection(n.testNetwork, h, "job", outsideAddress)
	sb, err := h.manager().Get(t.Context(), "job")
	succeed(t, err)
	denied := prefixes(outsideAddress+"/32", privateAddress+"/32")
	succeed(t, sb.Update(t.Context(), sandbox.Changes{DenyNet: denied}))
	held.expectLog("second ", "first ended\n")
	h.expectRefused("job", n.port, outsideAddress, "one.test", privateAddress) // its name server still answers
	h.expectReached("job", n.port, otherPrivateAddress)
	h.ok("update", "job", "--allow-host", "one.test,"+outsideAddress)
	h.expectSilence("job", n.port, outsideAddress, "one.test")
	succeed(t, sb.Update(t.Context(), sandbox.Changes{DenyNet: prefixes()}))
	h.expectReached("job", n.port, outsideAddress, "one.test")
}

func TestWhatACommandWritesAsItEndsReachesAListedHost(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	var listener *net.TCPListener
	var err error
	n.fromOutside(func() { listener, err = net.ListenTCP("tcp4", &net.TCPAddr{Port: 4000}) })
	succeed(t, err, listener.SetDeadline(time.Now().Add(patience)))
	defer listener.Close()
	n.h.ok("run", "--allow-host", "one.test", "bash", "-c", "printf ping >/dev/tcp/one.test/4000")
	peer, err := listener.Accept()
	succeed(t, err)
	defer peer.Close()
	got, _ := io.ReadAll(peer)
	expect(t, "what arrived", string(got), "ping")
}

func TestKilledAllowlistUpdateLeavesTheListOfTheRecord(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	h := n.h
	prepare := func([]string) {
		h.ok("update", "job", "--allow-host", "*")
		h.ok("stop", "job")
		h.ok("create", "job")
	}
	check := func(bool) {
		h.expectReached("job", n.port, "one.test")
		if h.inspect("job").AllowHosts == nil {
			h.expectReached("job", n.port, "other.test")
			return
		}
		h.expectSilence("job", n.port, "other.test", outsideAddress)
	}
	h.create("job")
	h.killAtEachStep(t, []string{"update", "job", "--allow-host", "one.test"}, prepare, check)
}
