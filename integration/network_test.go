//go:build integration

package integration

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/vishvananda/netns"
	"golang.org/x/net/dns/dnsmessage"
)

// The two ends of the test's uplink, from a range that is kept for documentation.
const (
	hostAddress    = "198.51.100.1"
	outsideAddress = "198.51.100.2"
)

// testNetwork is a host whose one uplink leads to a neighbour. Both are namespaces of the test's own.
type testNetwork struct {
	t             *testing.T
	host, outside netns.NsHandle
}

// newTestNetwork moves the test's goroutine, and so the commands that it starts, to the host.
func newTestNetwork(t *testing.T) *testNetwork {
	require(t, os.Geteuid() == 0, "root")
	runtime.LockOSThread()
	n := &testNetwork{t: t}
	original, err := netns.Get()
	succeed(t, err)
	t.Cleanup(func() {
		succeed(t, netns.Set(original))
		runtime.UnlockOSThread()
		_, _, _ = original.Close(), n.host.Close(), n.outside.Close()
	})
	n.outside, err = netns.New()
	succeed(t, err)
	n.host, err = netns.New()
	succeed(t, err)
	hostShell(t, fmt.Sprintf(`echo 0 >/proc/sys/net/ipv4/ip_forward; ip link set lo up
		ip link add up0 mtu 1380 type veth peer name down0 mtu 1380 netns /proc/%d/fd/%d
		ip addr add %s/24 dev up0; ip link set up0 up; ip route add default via %s`, os.Getpid(), n.outside, hostAddress, outsideAddress))
	n.fromOutside(func() { hostShell(t, "ip addr add "+outsideAddress+"/24 dev down0; ip link set down0 up") })
	return n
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
func tellAddress(t *testing.T, address string) int {
	listener, err := net.Listen("tcp4", address+":0")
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
func serveDNS(t *testing.T) {
	conn, err := net.ListenPacket("udp4", outsideAddress+":53")
	succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		buffer := make([]byte, 1500)
		for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
			var message dnsmessage.Message
			if message.Unpack(buffer[:n]) != nil || len(message.Questions) != 1 {
				continue
			}
			message.Response, message.RecursionAvailable = true, true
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

const networkState = `ip -br -4 addr; ip -br link | cut -d' ' -f1; ip -4 route; nft list ruleset; grep -r . /proc/sys/net/ipv4/conf/*/forwarding`

func TestKernelBridgeReachesOutsideAndLeavesTheHostAsItWas(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	var port int
	n.fromOutside(func() { serveDNS(t); port = tellAddress(t, outsideAddress) })
	before := hostShell(t, networkState)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_DNS=" + outsideAddress}
	h.create("job")
	expect(t, "the address seen outside", h.sh("job", fetch("outside.test", port)), hostAddress)
	expect(t, "C9: the MTU", h.sh("job", "cat /sys/class/net/eth0/mtu"), "1380")
	h.ok("rm", "job")
	expect(t, "the host's network", hostShell(t, networkState), before)
}

func TestBridgeKeepsSandboxesApart(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	hostShell(t, "echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet") // as kube-proxy does
	h, other := newHost(t), newHost(t)
	h.create("server")
	h.create("client")
	other.create("client")
	server := h.inspect("server").Address
	h.sh("server", `python3 -c 'import socket
s = socket.create_server(("", 80))
for _ in range(100): s.accept()[0].close()' >/dev/null 2>&1 &`)
	eventually(t, "the host reaches the server", func() bool { return exec.Command("sh", "-c", fetch(server, 80)).Run() == nil })
	h.sh("client", unreachable(80, server))
	other.sh("client", unreachable(80, server))
	n.fromOutside(func() {
		hostShell(t, "ip route add default via "+hostAddress)
		hostShell(t, unreachable(80, server))
	})

	gateway := hostShell(t, `ip -o route get "$1" | sed 's/.* src \([^ ]*\).*/\1/'`, server)
	h.sh("client", unreachable(tellAddress(t, "127.0.0.1"), "127.0.0.1", gateway, hostAddress))
	expect(t, "a service on all of the host's addresses", h.sh("client", fetch(gateway, tellAddress(t, "0.0.0.0"))), h.inspect("client").Address)
	expect(t, "IPv6 on eth0", h.sh("client", "grep -c eth0 /proc/net/if_inet6 || true"), "0")

	var port int
	n.fromOutside(func() { port = tellAddress(t, outsideAddress) })
	h.ok("rm", "--all")
	expect(t, "the other root, after the first has gone", other.sh("client", fetch(outsideAddress, port)), hostAddress)
}

func TestBridgeDoesNotMakeTheHostARouter(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	const behind = "203.0.113.2"
	inner, err := netns.New()
	succeed(t, err)
	defer inner.Close()
	hostShell(t, fmt.Sprintf(`ip link add in0 type veth peer name up1 netns /proc/%d/fd/%d; ip addr add %s/24 dev in0; ip link set in0 up
		ip route add default via 203.0.113.1`, os.Getpid(), n.host, behind))
	port := tellAddress(t, behind)
	succeed(t, netns.Set(n.host))
	hostShell(t, "ip addr add 203.0.113.1/24 dev up1; ip link set up1 up")
	h := newHost(t)
	h.create("job")
	expect(t, "the address seen on the second uplink", h.sh("job", fetch(behind, port)), "203.0.113.1")
	n.fromOutside(func() { hostShell(t, "ip route add default via "+hostAddress+"\n"+unreachable(port, behind)) })
}

func TestNetworkNoneHasOnlyALoopback(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	h.create("offline", "--network", "none")
	expect(t, "links", h.sh("offline", "ls /sys/class/net; cat /sys/class/net/lo/flags /etc/resolv.conf"), "lo\n0x9")
	h.sh("offline", unreachable(tellAddress(t, "0.0.0.0"), hostAddress, "127.0.0.1"))
	expect(t, "the host's links", len(h.links()), 0)
}

// C7
func TestAnEmptyAddressPoolLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_SUBNET=192.0.2.0/30"}
	h.create("a")
	expect(t, "the address", h.inspect("a").Address, "192.0.2.2")
	before := fmt.Sprint(h.links(), h.cgroups())
	h.fails(1, "no free address in 192.0.2.0/30", "create", "b")
	expect(t, "links and cgroups", fmt.Sprint(h.links(), h.cgroups()), before)
	h.ok("rm", "a")
	h.create("b")
}

// C8
func TestTheHostsDNSStubIsNotHandedOn(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	const script = `mount -t tmpfs tmpfs /run; mkdir -p /run/systemd/resolve
		echo nameserver 192.0.2.53 >/run/systemd/resolve/resolv.conf
		echo nameserver 127.0.0.53 >/run/systemd/resolve/stub-resolv.conf
		mount --bind /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
		exec "$@"`
	hostShell(t, `unshare --mount sh -ec "$1" sh "$2" --root "$3" create job`, script, filepath.Join(binDir, "nativesandbox"), h.root)
	expect(t, "name servers", h.sh("job", "grep ^nameserver /etc/resolv.conf"), "nameserver 192.0.2.53")
}

func TestAddressesAreNeverHandedOutTwice(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_SUBNET=192.0.2.0/29"}
	var creates sync.WaitGroup
	for i := range 8 {
		creates.Go(func() {
			runtime.LockOSThread() // for good
			if err := netns.Set(n.host); err == nil {
				h.run("create", fmt.Sprint("box", i))
			}
		})
	}
	creates.Wait()
	addresses := map[string]bool{}
	boxes := jsonOf[[]struct{ Address string }](h, "ls", "--json")
	for _, box := range boxes {
		addresses[box.Address] = true
	}
	expect(t, "sandboxes and addresses", [2]int{len(boxes), len(addresses)}, [2]int{5, 5})
}

func TestSubnetAvoidsTheHostsRoutes(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	hostShell(t, "ip route add 10.0.0.0/8 via "+outsideAddress+"; ip route add 172.16.0.0/12 dev up0 table 7")
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_SUBNET=10.9.0.0/24"}
	h.fails(1, "overlaps 10.0.0.0/8", "create", "job")
	expect(t, "links after the refusal", len(h.links()), 0)
	h.env = nil
	h.create("job")
	if address := h.inspect("job").Address; !strings.HasPrefix(address, "192.168.") {
		t.Errorf("the address is %s", address)
	}
}

func TestAFlushedFirewallIsPutBack(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	var port int
	n.fromOutside(func() { port = tellAddress(t, outsideAddress) })
	h := newHost(t)
	h.create("first")
	hostShell(t, "nft flush ruleset")
	h.create("second")
	expect(t, "the address seen outside", h.sh("first", fetch(outsideAddress, port)), hostAddress)
}

func TestRootlessBridgeReachesOutsideButNotTheLoopback(t *testing.T) {
	if os.Geteuid() == 0 || os.Getenv("NATIVESANDBOX_TEST_VM") != "user" {
		t.Skip("this test runs as a user with delegated cgroups, in hack/test-cgroup2")
	}
	if os.Getenv("IN_TEST_NETWORK") == "" { // a user gets an address to listen on only in a namespace
		self, err := os.Executable()
		succeed(t, err)
		hostShell(t, `IN_TEST_NETWORK=1 unshare --net --map-current-user --keep-caps sh -ec '
			PATH=$PATH:/usr/sbin; ip link set lo up; ip addr add "$0" dev lo; exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' "$@"`,
			hostAddress, self, "-test.run", "^"+t.Name()+"$")
		return
	}
	h := newHost(t)
	h.create("job")
	info := h.inspect("job")
	port := tellAddress(t, "0.0.0.0")
	expect(t, "the address seen outside", h.sh("job", fetch(hostAddress, port)), hostAddress)
	subnet := strings.TrimSuffix(info.Address, "100")
	h.sh("job", unreachable(port, "127.0.0.1", subnet+"2", subnet+"3"))
	helperRuns := func() bool {
		return exec.Command("pgrep", "-f", fmt.Sprintf("slirp4netns .* %d eth0", info.AgentPID)).Run() == nil
	}
	expect(t, "slirp4netns runs", helperRuns(), true)
	h.ok("rm", "job")
	eventually(t, "slirp4netns has exited", func() bool { return !helperRuns() })
}
