//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/vishvananda/netns"
)

func TestKernelBridgeReachesOutsideAndLeavesTheHostAsItWas(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	var port int
	n.fromOutside(func() { serveDNS(t, outsideAddress); port = tellAddress(t, outsideAddress) })
	before := hostShell(t, networkState)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_DNS=" + outsideAddress}
	h.create("job")
	expect(t, "the address seen outside", h.sh("job", fetch("outside.test", port)), hostAddress)
	expect(t, "the MTU", h.sh("job", "cat /sys/class/net/eth0/mtu"), "1380")
	h.ok("rm", "job")
	expect(t, "the host's network", hostShell(t, networkState), before)
}

func TestBridgeKeepsSandboxesApart(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	hostShell(t, "echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet") // as kube-proxy does
	h := newHost(t)
	other := newHost(t)
	h.create("server")
	h.create("client")
	other.create("client")
	server := h.inspect("server").Address
	h.sh("server", `python3 -c 'import socket
s = socket.create_server(("", 80))
for _ in range(100): s.accept()[0].close()' >/dev/null 2>&1 &`)
	eventually(
		t,
		"the host reaches the server",
		func() bool { return exec.Command("sh", "-c", fetch(server, 80)).Run() == nil },
	)
	h.sh("client", unreachable(80, server))
	other.sh("client", unreachable(80, server))
	n.fromOutside(func() {
		hostShell(t, "ip route add default via "+hostAddress)
		hostShell(t, unreachable(80, server))
	})

	gateway := hostShell(t, `ip -o route get "$1" | sed 's/.* src \([^ ]*\).*/\1/'`, server)
	h.sh("client", unreachable(tellAddress(t, "127.0.0.1"), "127.0.0.1", gateway, hostAddress))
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
	hostShell(
		t,
		fmt.Sprintf(
			`ip link add in0 type veth peer name up1 netns /proc/%d/fd/%d; ip addr add %s/24 dev in0; ip link set in0 up
		ip route add default via 203.0.113.1`,
			os.Getpid(),
			n.host,
			behind,
		),
	)
	port := tellAddress(t, behind)
	succeed(t, netns.Set(n.host))
	hostShell(t, "ip addr add 203.0.113.1/24 dev up1; ip link set up1 up")
	h := newHost(t)
	h.create("job", "--allow-private-net", behind)
	expect(t, "the address seen on the second uplink", h.sh("job", fetch(behind, port)), "203.0.113.1")
	n.fromOutside(func() { hostShell(t, "ip route add default via "+hostAddress+"\n"+unreachable(port, behind)) })
}

func TestNetworkNoneHasOnlyALoopback(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	h.create("offline", "--network", "none")
	expect(t, "links", h.sh("offline", "ls /sys/class/net; cat /sys/class/net/lo/flags"), "lo\n0x9")
	h.sh("offline", unreachable(tellAddress(t, "0.0.0.0"), hostAddress, "127.0.0.1"))
	expect(t, "the host's links", len(h.links()), 0)
}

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

func TestTheHostsDNSStubIsNotHandedOn(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	const script = `mount -t tmpfs tmpfs /run; mkdir -p /run/systemd/resolve
		echo nameserver 192.0.2.53 >/run/systemd/resolve/resolv.conf
		echo nameserver 127.0.0.53 >/run/systemd/resolve/stub-resolv.conf
		mount --bind /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
		exec "$@"`
	hostShell(
		t,
		`unshare --mount sh -ec "$1" sh "$2" --root "$3" create job`,
		script,
		filepath.Join(binDir, "nativesandbox"),
		h.root,
	)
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

func TestAStartTurnsForwardingBackOn(t *testing.T) {
	t.Parallel()
	n := newTestNetwork(t)
	var port int
	n.fromOutside(func() { port = tellAddress(t, outsideAddress) })
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_DNS=" + outsideAddress}
	h.create("job")
	hostShell(t, "echo 1 >/proc/sys/net/ipv4/ip_forward; echo 0 >/proc/sys/net/ipv4/ip_forward")
	h.expectDoctorSays("forwarding is off on nsb")
	h.ok("run", "true")
	expect(t, "after ip_forward changed", h.sh("job", "timeout 20 "+fetch(outsideAddress, port)), hostAddress)

	// The default route moves to a new link, as when a VPN comes up.
	const hostEnd, outsideEnd = "203.0.113.1", "203.0.113.2"
	n.configure(`ip link add vpn0 type veth peer name vpn1 netns /proc/self/fd/3; ip addr add $1/24 dev vpn0
		ip link set vpn0 up; ip route replace default via $2
		ip route add $3 via $2`, hostEnd, outsideEnd, outsideAddress)
	n.fromOutside(func() { n.configure("ip addr add $1/24 dev vpn1; ip link set vpn1 up", outsideEnd) })
	h.expectDoctorSays("forwarding is off on vpn0")
	h.ok("run", "true")
	expect(t, "through the new link", h.sh("job", "timeout 20 "+fetch(outsideAddress, port)), hostEnd)
	h.expectDoctorSays(networkIsFine)
}

const networkIsFine = "nothing stands in the way of --network bridge"

func (h *host) expectDoctorSays(text string) {
	h.t.Helper()
	if r := h.run("doctor"); !strings.Contains(r.stdout, text) {
		h.t.Errorf("want %q from %v", text, r)
	}
}

func TestDoctorFindsAFirewallThatEndsByRejecting(t *testing.T) {
	t.Parallel()
	newTestNetwork(t)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_DNS=" + outsideAddress}
	hostShell(t, `nft -f - <<<"$1"`, `table inet firewalld {
		chain filter_FORWARD_ZONES { }
		chain filter_FWD_trusted { accept; }
		chain filter_FORWARD {
			type filter hook forward priority filter + 10; policy accept;
			ct state established,related accept
			ct state invalid drop
			jump filter_FORWARD_ZONES
			reject with icmpx admin-prohibited
		}
	}`)
	h.expectDoctorSays("firewall-cmd --permanent --zone=trusted --add-interface=nsb+")
	// This is the rule that firewalld makes of that command.
	hostShell(t, `nft 'insert rule inet firewalld filter_FORWARD_ZONES iifname "nsb*" goto filter_FWD_trusted'`)
	h.expectDoctorSays(networkIsFine)

	hostShell(t, `nft -f - <<<"$1"`, `table ip own {
		chain refuse { counter drop; }
		chain through { type filter hook forward priority filter; tcp dport 25 reject; }
	}`)
	h.expectDoctorSays(networkIsFine)
	hostShell(t, "nft add rule ip own through jump refuse")
	h.expectDoctorSays("insert rule ip own through")
}

// slirpOf returns the pid of a sandbox's slirp4netns, or "" if it has none.
func slirpOf(info sandbox.Info) string {
	pid, _ := exec.Command("pgrep", "-f", fmt.Sprintf("slirp4netns .* %d eth0", info.AgentPID)).Output()
	return strings.TrimSpace(string(pid))
}

func (h *host) expectSlirpInAgentCgroup(name string) {
	h.t.Helper()
	info := h.inspect(name)
	agents := hostShell(h.t, "cat /proc/$1/cgroup", fmt.Sprint(info.AgentPID))
	expect(h.t, "the cgroup of slirp4netns", hostShell(h.t, "cat /proc/$1/cgroup", slirpOf(info)), agents)
}

func TestRootlessHelperLivesAndEndsWithTheSandbox(t *testing.T) {
	onlyInVM(t, "user")
	if ranInUserNamespace(t) {
		return
	}
	newTestNetwork(t)
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_SUBNET=192.0.2.0/24"}
	h.create("job", "--allow-private-net", "0.0.0.0/0")
	h.expectSlirpInAgentCgroup("job")
	h.expectRefused("job", tellAddress(t, "0.0.0.0"), "127.0.0.1", "192.0.2.2", "192.0.2.3")

	info := h.inspect("job")
	h.ok("update", "job", "--network", "none")
	expect(t, "slirp4netns without a network", slirpOf(info), "")
	h.ok("update", "job", "--network", "bridge")
	h.expectSlirpInAgentCgroup("job")
	succeed(t, syscall.Kill(info.AgentPID, syscall.SIGKILL))
	eventually(t, "slirp4netns has followed the agent", func() bool { return slirpOf(info) == "" })
}
