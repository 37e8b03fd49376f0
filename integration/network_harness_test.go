//go:build integration

package integration

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netns"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

// The addresses of a testNetwork, from which no route leads out.
const (
	// The two ends of the uplink. The guard has to take them for public, so they are from a range that is: that of
	// AS112, which exists to swallow stray packets (RFC 7535).
	hostAddress    = "192.31.196.1"
	outsideAddress = "192.31.196.2"
	// The neighbour has these too. They are kept for documentation and benchmarks, so the guard takes them for private.
	privateAddress      = "198.51.100.2"
	otherPrivateAddress = "198.18.0.2"
)

// testNetwork is a host whose one uplink leads to a neighbour. Both are namespaces of the test's own.
type testNetwork struct {
	t             *testing.T
	host, outside netns.NsHandle
}

// newTestNetwork moves the test's goroutine, and so the commands that it starts, to the host.
func newTestNetwork(t *testing.T) *testNetwork {
	require(t, os.Geteuid() == 0 || os.Getenv(ownsNetworkVariable) != "", "root")
	runtime.LockOSThread()
	n := &testNetwork{t: t}
	original, err := netns.Get()
	succeed(t, err)
	t.Cleanup(func() {
		succeed(t, netns.Set(original))
		runtime.UnlockOSThread()
		_, _, _ = original.Close(), n.host.Close(), n.outside.Close()
	})
	// The commands that a user starts must have no capability.
	succeed(t, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	n.outside, err = netns.New()
	succeed(t, err)
	n.host, err = netns.New()
	succeed(t, err)
	n.configure(`echo 0 >/proc/sys/net/ipv4/ip_forward; ip link set lo up
		ip link add up0 mtu 1380 type veth peer name down0 mtu 1380 netns /proc/self/fd/3
		ip addr add $1/24 dev up0; ip link set up0 up; ip route add default via $2`, hostAddress, outsideAddress)
	n.fromOutside(func() {
		n.configure(`ip addr add $1/24 dev down0; ip addr add $2 dev down0; ip addr add $3 dev down0
			ip link set down0 up`, outsideAddress, privateAddress, otherPrivateAddress)
	})
	return n
}

// configure runs a script that may change the network, also for a user. Its descriptor 3 is the outside's namespace.
func (n *testNetwork) configure(script string, args ...string) {
	n.t.Helper()
	outside, err := os.Open(fmt.Sprint("/proc/self/fd/", int(n.outside)))
	succeed(n.t, err)
	defer outside.Close()
	cmd := exec.Command("bash", append([]string{"-ec", "PATH=$PATH:/usr/sbin; " + script, "bash"}, args...)...)
	cmd.ExtraFiles = []*os.File{outside}
	cmd.SysProcAttr = &syscall.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_NET_ADMIN}}
	if output, err := cmd.CombinedOutput(); err != nil {
		n.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

const ownsNetworkVariable = "NATIVESANDBOX_TEST_OWNS_NETWORK"

// ranInUserNamespace lets a user have a testNetwork: it runs the test again in a user namespace, and reports that it
// did. For root, and in that second run, it does nothing.
func ranInUserNamespace(t *testing.T) bool {
	if os.Geteuid() == 0 || os.Getenv(ownsNetworkVariable) != "" {
		return false
	}
	require(t, unifiedCgroups(), "root, or cgroup v2")
	self, err := os.Executable()
	succeed(t, err)
	hostShell(t, ownsNetworkVariable+`=1 unshare --net --map-current-user --keep-caps "$@"`,
		self, "-test.run", "^"+t.Name()+"$")
	return true
}

func (n *testNetwork) fromOutside(do func()) {
	succeed(n.t, netns.Set(n.outside))
	defer func() { succeed(n.t, netns.Set(n.host)) }()
	do()
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func hostShell(t testing.TB, script string, args ...string) string {
	t.Helper()
	output, err := exec.Command("bash", append([]string{"-ec", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// tellAddress answers each connection with the address that it came from, and returns its port.
func tellAddress(t *testing.T, address string) int { return tellAddressAt(t, address, 0) }

func tellAddressAt(t *testing.T, address string, port int) int {
	listener, err := net.Listen("tcp4", fmt.Sprint(address, ":", port))
	succeed(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// serveDNS gives outsideAddress for every name.
func serveDNS(t *testing.T, address string) {
	conn, err := net.ListenPacket("udp4", address+":53")
	succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		buffer := make([]byte, 1500)
		for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
			var message dnsmessage.Message
			if message.Unpack(buffer[:n]) != nil || len(message.Questions) != 1 {
				continue
			}
			message.Response = true
			message.RecursionAvailable = true
			if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(outsideAddress).As4()},
				}}
			}
			reply, _ := message.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
}

func fetch(address string, port int) string {
	return fmt.Sprintf("bash -c 'cat </dev/tcp/%s/%d'", address, port)
}

// unreachable is a script that fails if any of the addresses answers within a second.
func unreachable(port int, addresses ...string) (script string) {
	for _, address := range addresses {
		script += fmt.Sprintf("{ timeout 1 %s 2>/dev/null && echo reached %s; } &\n", fetch(address, port), address)
	}
	return fmt.Sprintf(`reached=$(%s wait); echo "$reached"; [ -z "$reached" ]`, script)
}

const networkState = `ip -br -4 addr; ip -br link | cut -d' ' -f1; ip -4 route
	nft list ruleset; grep -r . /proc/sys/net/ipv4/conf/*/forwarding`
