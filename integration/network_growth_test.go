//go:build integration

package integration

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// takeAllAddresses does to the first bridge what a thousand sandboxes would. A lease is the name of a link,
// and a few links can hold all those names as their alternative ones.
func (h *host) takeAllAddresses() {
	h.t.Helper()
	const namesPerLink = 256
	var commands strings.Builder
	for place := range 1024 {
		holder := fmt.Sprint("crowd", place/namesPerLink)
		if place%namesPerLink == 0 {
			fmt.Fprintln(&commands, "link add", holder, "type bridge")
		}
		fmt.Fprintf(&commands, "link property add dev %s altname nsb%.4x%04x\n",
			holder, sha256.Sum256([]byte(h.root)), place)
	}
	hostShell(h.t, `ip -force -batch - <<<"$1" || true`, commands.String()) // real sandboxes have some
}

func TestSandboxesBeyondAFullBridgeGetAnother(t *testing.T) {
	t.Parallel()
	for name, subnet := range map[string]string{"automatic": "", "named": "10.64.0.0/21"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newTestNetwork(t)
			h, port := newGuardedHost(n)
			h.env = append(h.env, "NATIVESANDBOX_SUBNET="+subnet)
			h.create("early", "--allow-private-net", "10.0.0.0/8")
			h.takeAllAddresses()
			h.create("late", "--allow-private-net", "10.0.0.0/8")
			early := h.serveOnPort80("early")
			late := h.serveOnPort80("late")
			firstSubnet := netip.PrefixFrom(netip.MustParseAddr(early), 22)
			expect(t, late+" is on the first bridge", firstSubnet.Contains(netip.MustParseAddr(late)), false)
			if subnet != "" {
				named := netip.MustParsePrefix(subnet)
				expect(t, late+" is in "+subnet, named.Contains(netip.MustParseAddr(late)), true)
			}

			expect(t, "the address seen outside", h.sh("late", fetch(outsideAddress, port)), hostAddress)
			h.expectRefused("late", port, privateAddress, hostAddress)
			h.sh("late", unreachable(80, early))
			h.ok("update", "late", "--allow-private-net", "10.0.0.0/8,"+hostAddress)
			h.expectReached("late", port, hostAddress)

			hostShell(t, "nft flush ruleset")
			h.sh("early", unreachable(80, late))
			h.ok("update", "early", "--allow-private-net", "none")
			expect(t, "after a repair through the other bridge", h.sh("late", fetch(outsideAddress, port)), hostAddress)

			h.ok("rm", "early")
			h.expectReached("late", port, outsideAddress)
			h.ok("rm", "late")
			expect(t, "what is left", strings.Join(h.links(), ", "), "")
		})
	}
}

func TestSandboxesTakeNoRoomInTheKernelsTableOfNeighbours(t *testing.T) {
	t.Parallel()
	h, port := newGuardedHost(newTestNetwork(t))
	h.create("job")
	address := h.serveOnPort80("job")
	h.expectReached("job", port, outsideAddress)
	const lastWords = ` | awk '{ print $NF }'`
	expect(t, "the host's entry", hostShell(t, `ip neigh show to "$1"`+lastWords, address), "PERMANENT")
	expect(t, "the sandbox's entries", h.inNetworkOf("job", "ip neigh show dev eth0"+lastWords), "PERMANENT")
}
