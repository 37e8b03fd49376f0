package netns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// The sets of a restriction's table, besides nameServersSet.
const (
	deniedSet  = "denied"
	directSet  = "direct"
	relayedSet = "relayed"
)

// Destination is a range of addresses with a TCP port, or 0 for all.
type Destination struct {
	Prefix netip.Prefix
	Port   uint16
}

// Restriction narrows what a guest's guard allows. Its zero value narrows nothing.
type Restriction struct {
	// Closed refuses every packet but TCP to Direct, and what goes to the relay.
	Closed bool
	Direct []Destination
	// Denied is refused even if it is in Direct.
	Denied []netip.Prefix

	// Relayed connections go to the relay in place of their destination, and so does DNS if RelayDNS is set.
	// Nothing else takes them if the relay is gone.
	Relayed  []Destination
	RelayDNS bool
	// RelayTCP and RelayUDP are the ports of the sockets from RelaySockets.
	RelayTCP, RelayUDP uint16
}

func restrictionTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox-restriction"}
}

// Restrict puts a restriction in force in the namespace of a process, in one transaction and in place of the
// one before. It ends the connections that it does not allow. Call it before Attach, so that nothing slips out.
func Restrict(pid int, r Restriction) error {
	guard, err := openGuard(pid)
	if err != nil {
		return explain(err)
	}
	defer guard.close()
	denied := setOf(r.Denied)
	table := guard.conn.AddTable(restrictionTable())
	err = errors.Join(
		writeSet(guard.conn, table, nameServersSet, guard.nameServers),
		writeSet(guard.conn, table, deniedSet, denied),
		writeDestinations(guard.conn, table, directSet, r.Direct, denied),
		writeDestinations(guard.conn, table, relayedSet, r.Relayed, nil))
	if err == nil {
		r.addRules(guard.conn, table)
		err = guard.conn.Flush()
	}
	if err != nil {
		return explain(fmt.Errorf("restrict the sandbox's network: %w", err))
	}
	abortConnections(pid, func(c connection) bool {
		switch {
		case c.accepted, c.remote.Addr().IsLoopback(), contains(r.Relayed, c.remote):
			return false
		case denied.Contains(c.remote.Addr()):
			return true
		}
		return r.Closed && !contains(r.Direct, c.remote)
	})
	return nil
}

func contains(destinations []Destination, remote netip.AddrPort) bool {
	return slices.ContainsFunc(destinations, func(d Destination) bool {
		return d.Prefix.Contains(remote.Addr()) && (d.Port == 0 || d.Port == remote.Port())
	})
}

func (r Restriction) addRules(conn *nftables.Conn, table *nftables.Table) {
	toNameServer := addressInSet(destinationOffset, nameServersSet)
	dnsOverUDP := portIs(unix.IPPROTO_UDP, destinationPortOffset, dnsPort)
	dnsOverTCP := portIs(unix.IPPROTO_TCP, destinationPortOffset, dnsPort)
	if !r.Closed { // a closed guest may ask no other server either
		dnsOverUDP = slices.Concat(toNameServer, dnsOverUDP)
		dnsOverTCP = slices.Concat(toNameServer, dnsOverTCP)
	}
	stays := slices.Concat(linkIs(expr.MetaKeyOIFNAME, loopbackLink), accept())

	diversions := [][]expr.Any{stays}
	if r.RelayDNS {
		diversions = append(diversions,
			slices.Concat(dnsOverUDP, divertTo(relayAddress(), r.RelayUDP)),
			slices.Concat(dnsOverTCP, divertTo(relayAddress(), r.RelayTCP)))
	}
	diversions = append(diversions, slices.Concat(destinationInSet(relayedSet), divertTo(relayAddress(), r.RelayTCP)))
	divert := hookedChain(table, "divert", nftables.ChainHookOutput, nftables.ChainPriorityNATDest)
	divert.Type = nftables.ChainTypeNAT
	addChain(conn, divert, diversions...)

	rules := [][]expr.Any{
		stays,
		slices.Concat(wasDiverted(), accept()),
		slices.Concat(directionIs(replyDirection), accept()),
		slices.Concat(resetOfEstablished(), accept()),
		slices.Concat(invalid(), drop()),
	}
	if r.Closed {
		rules = append(rules, slices.Concat(destinationInSet(directSet), accept()))
	} else {
		rules = append(rules,
			slices.Concat(addressOutsideSet(destinationOffset, deniedSet), accept()),
			slices.Concat(dnsOverUDP, accept()),
			slices.Concat(dnsOverTCP, accept()))
	}
	conn.AddObj(&nftables.CounterObj{Table: table, Name: blockedCounter})
	rules = append(rules, countAsBlocked(), resetTCP(), prohibit())
	addChain(conn, hookedChain(table, "output", nftables.ChainHookOutput, nftables.ChainPriorityFilter), rules...)
}

// setOf leaves out IPv6, of which a guest has none beyond its loopback.
func setOf(ranges []netip.Prefix) *netipx.IPSet {
	var addresses netipx.IPSetBuilder
	for _, prefix := range ranges {
		if prefix.Addr().Is4() {
			addresses.AddPrefix(prefix)
		}
	}
	return buildSet(&addresses)
}

// writeDestinations is writeSet for pairs of an address and a port. It leaves out the addresses of except.
func writeDestinations(
	conn *nftables.Conn, table *nftables.Table, name string, destinations []Destination, except *netipx.IPSet,
) error {
	byPort := map[uint16][]netip.Prefix{}
	for _, destination := range destinations {
		byPort[destination.Port] = append(byPort[destination.Port], destination.Prefix)
	}
	var elements []nftables.SetElement
	for port, ranges := range byPort {
		var addresses netipx.IPSetBuilder
		addresses.AddSet(setOf(ranges))
		addresses.RemoveSet(except)
		lastPort := uint16(math.MaxUint16)
		if port != 0 {
			lastPort = port
			addresses.RemoveSet(setOf(byPort[0])) // the kernel refuses elements that overlap
		}
		for _, span := range buildSet(&addresses).Ranges() {
			elements = append(elements,
				nftables.SetElement{Key: pairKey(span.From(), port), KeyEnd: pairKey(span.To(), lastPort)})
		}
	}
	set := addressSet(table, name)
	set.KeyType = nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService)
	set.Concatenation = true
	return fillSet(conn, set, elements)
}

// pairKey pads the port to the 4 bytes of a register.
func pairKey(address netip.Addr, port uint16) []byte {
	return append(binary.BigEndian.AppendUint16(address.AsSlice(), port), 0, 0)
}
