//go:build integration

package integration

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/egress/ipranges"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// The subnet of newGuardedHost, and the host's address in it.
const (
	testSubnet  = "192.0.2.0/24"
	testGateway = "192.0.2.1"
)

// newGuardedHost returns a root whose name server is at privateAddress, and a port on which
// every address of the host and of the neighbour answers. So only a guard can refuse it.
func newGuardedHost(n *testNetwork) (h *host, port int) {
	port = tellAddress(n.t, "0.0.0.0")
	n.fromOutside(func() { tellAddressAt(n.t, "0.0.0.0", port) })
	h = newHost(n.t)
	h.env = []string{"NATIVESANDBOX_SUBNET=" + testSubnet, "NATIVESANDBOX_DNS=" + privateAddress}
	return h, port
}

// expectRefused wants a refusal from each address. A packet that is only dropped gives none.
func (h *host) expectRefused(name string, port int, addresses ...string) {
	h.t.Helper()
	for _, address := range addresses {
		r := h.run("exec", name, "sh", "-c", "timeout 20 "+fetch(address, port))
		if !strings.Contains(r.stderr, "refused") {
			h.t.Errorf("%s is not refused: %v", address, r)
		}
	}
}

func (h *host) expectReached(name string, port int, addresses ...string) {
	h.t.Helper()
	for _, address := range addresses {
		r := h.run("exec", name, "sh", "-c", "timeout 20 "+fetch(address, port))
		if r.code != 0 || r.stdout == "" {
			h.t.Errorf("%s is not reached: %v", address, r)
		}
	}
}

func (h *host) blocked(name string) int64 {
	h.t.Helper()
	return jsonOf[[]sandbox.Stats](h, "stats", "--json", name)[0].BlockedConnections
}

// inNetworkOf runs a script of the host's in a sandbox's network namespace.
func (h *host) inNetworkOf(name, script string) string {
	h.t.Helper()
	return hostShell(h.t, `nsenter --net --target "$1" bash -ec "$2"`, fmt.Sprint(h.inspect(name).AgentPID), script)
}

// serveOnPort80 starts a server in a sandbox, waits until the host reaches it, and returns its address.
func (h *host) serveOnPort80(name string) string {
	h.t.Helper()
	h.sh(name, `python3 -c 'import socket
s = socket.create_server(("", 80))
for _ in range(100): s.accept()[0].close()' >/dev/null 2>&1 &`)
	address := h.inspect(name).Address
	eventually(h.t, "the host reaches the server", func() bool {
		return exec.Command("sh", "-c", "timeout 20 "+fetch(address, 80)).Run() == nil
	})
	return address
}

func TestKernelNetworkReachesOnlyThePublicInternetAndItsNameServers(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	n := newTestNetwork(t)
	n.fromOutside(func() {
		serveDNS(t, privateAddress)
		tellAddressAt(t, "0.0.0.0", 53)
	})
	h, port := newGuardedHost(n)
	h.create("job")
	h.expectReached("job", port, "outside.test")
	h.expectReached("job", 53, privateAddress)
	expect(t, "blocked so far", h.blocked("job"), 0)

	h.expectRefused("job", port, privateAddress, "::ffff:"+privateAddress, hostAddress, testGateway)
	h.expectRefused("job", 53, otherPrivateAddress)
	h.fails(1, "not permitted", "exec", "job", "bash", "-c", "echo >/dev/udp/"+privateAddress+"/54")
	expect(t, "blocked", h.blocked("job"), 6)
	table := strings.Fields(h.ok("stats", "job"))
	expect(t, "the last column of stats", table[len(table)-1], "6")

	h.create("granted", "--allow-private-net", "198.18.0.0/15,"+hostAddress)
	h.expectReached("granted", port, otherPrivateAddress, hostAddress)
	h.expectRefused("granted", port, privateAddress)
	h.expectRefused("job", port, otherPrivateAddress, hostAddress)
	expect(t, "blocked in the other sandbox", h.blocked("granted"), 1)
}

// Nothing is dialled here: the kernel is asked about the ends of each range.
func TestTheGuardHoldsEveryRangeThatJavaScriptIsRefused(t *testing.T) {
	t.Parallel()
	h, _ := newGuardedHost(newTestNetwork(t))
	h.create("job")
	script := "! nft get element ip nativesandbox refused { " + outsideAddress + " } || exit\n"
	for _, block := range ipranges.Special() {
		if !block.Addr().Is4() {
			continue
		}
		last := block.Addr().As4()
		for bit := block.Bits(); bit < 32; bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		ends := fmt.Sprint(block.Addr(), ", ", netip.AddrFrom4(last))
		script += "nft get element ip nativesandbox refused { " + ends + " }\n"
	}
	h.inNetworkOf("job", script)
}

func TestTheMostRangesThatMayBeOpenedFit(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	var ranges []string
	for i := range 256 {
		ranges = append(ranges, fmt.Sprintf("198.18.%d.2", i))
	}
	h.create("job", "--allow-private-net", strings.Join(ranges, ","))
	h.expectReached("job", port, otherPrivateAddress)
	h.expectRefused("job", port, privateAddress)
}

func TestAGrantCannotBeBorrowed(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	h.create("granted", "--allow-private-net", "0.0.0.0/0")
	h.create("job")
	h.expectReached("granted", port, privateAddress, testGateway)
	h.expectRefused("granted", 80, h.serveOnPort80("job"))

	// A workload cannot take another's address, so the test does that for it.
	borrowed := h.inspect("granted").Address
	h.inNetworkOf("job", fmt.Sprintf(
		"ip addr flush dev eth0; ip addr add %s/24 dev eth0; ip route add default via %s", borrowed, testGateway))
	h.expectRefused("job", port, privateAddress, hostAddress, testGateway)
	h.fails(1, "not permitted", "exec", "job", "/usr/sbin/nft", "flush", "ruleset")
}

func TestTheGuardOutlastsAFlushOfTheHostsFirewall(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	h, port := newGuardedHost(n)
	h.create("job")
	hostShell(t, "nft flush ruleset")
	n.fromOutside(func() { n.configure("ip route add default via " + hostAddress) }) // so that it needs no NAT
	h.expectReached("job", port, outsideAddress)
	h.expectRefused("job", port, privateAddress, hostAddress, testGateway)
	server := h.serveOnPort80("job")
	n.fromOutside(func() { hostShell(t, unreachable(80, server)) })
}

func TestAnAddressThatTheHostGainsIsRefused(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	h, port := newGuardedHost(n)
	h.create("granted", "--allow-private-net", hostAddress)
	h.create("job", "--allow-private-net", privateAddress)
	const gained = "192.31.196.3"
	n.configure("ip addr add $1/24 dev up0", gained)
	// This is a process that was running already, as no call of ours comes between.
	said := h.inNetworkOf("job", "timeout 20 "+fetch(gained, port)+" 2>&1 || true")
	expect(t, "refused in "+said, strings.Contains(said, "refused"), true)
	h.expectReached("granted", port, hostAddress)
}

func TestANameServerOnTheHostIsOpenOnlyForNames(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	serveDNS(t, hostAddress)
	h.env = append(h.env, "NATIVESANDBOX_DNS="+hostAddress)
	h.create("job")
	h.expectReached("job", port, "outside.test")
	h.expectRefused("job", port, hostAddress)
}

func TestASandboxFromBeforeTheGuardGetsItAtTheNextStartOfAny(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	h.create("old")
	server := h.serveOnPort80("old")
	h.inNetworkOf("old", "nft delete table ip nativesandbox")
	hostShell(t, `table=$(nft list tables | grep -o 'ip nativesandbox-nsb.*')
		nft "flush chain $table host; delete chain $table host; delete set $table trusted; delete set $table special"`)
	succeed(t, os.Remove(filepath.Join(h.root, "guarded")))
	probe := "timeout 20 " + fetch(privateAddress, port) + " 2>&1 || true"
	expect(t, "without a guard", h.inNetworkOf("old", probe), hostAddress)

	h.ok("run", "true")
	expect(t, "refused", strings.Contains(h.inNetworkOf("old", probe), "refused"), true)
	h.expectReached("old", port, outsideAddress)
	hostShell(t, "timeout 20 "+fetch(server, 80))
	hostShell(t, "nft list ruleset | grep -q 'chain host'")
}

func TestKernelNetworkGuardIsBroughtUpToDateBeforeACommand(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	n := newTestNetwork(t)
	h, port := newGuardedHost(n)
	h.create("job")
	const gained = "192.31.196.3"
	n.configure("ip addr add $1/24 dev up0", gained)
	h.expectRefused("job", port, gained)
	expect(t, "blocked", h.blocked("job"), 1)
	if os.Geteuid() == 0 {
		// An earlier release would have started it with neither a guard nor the stamp of one.
		h.inNetworkOf("job", "nft delete table ip nativesandbox")
		hostShell(t, `sed -i 's/,"hostStamp":"[^"]*"//' "$1"/sandboxes/job/builds/*/agent.json`, h.root)
		h.expectRefused("job", port, privateAddress)
	}
}
