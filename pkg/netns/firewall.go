package netns

import (
	"errors"
	"io/fs"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// forwardingTable is shared by all roots. It has a chain for each uplink whose
// forwarding we turned on, which both records that and keeps the host from
// becoming a router for its neighbours.
func forwardingTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox-forwarding"}
}

func (s segment) table() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox-" + s.name}
}

// The sets of a bridge's table.
const (
	specialSet = "special" // the addresses that are not public
	trustedSet = "trusted" // see setTrusted
)

// ensureFirewall also puts back a table that a reload of the host's firewall flushed,
// and replaces one that an earlier release made.
func (s segment) ensureFirewall(conn *nftables.Conn, uplinks []string, fresh bool) error {
	present, err := tableExists(conn, s.table())
	if err != nil {
		return err
	}
	current := false
	if present && !fresh {
		_, err := readSet(conn, s.table(), trustedSet)
		current = err == nil
	}
	if present && !current {
		conn.DelTable(s.table())
	}
	if !current {
		if err := s.addRules(conn); err != nil {
			return err
		}
	}
	var closed []string
	for _, link := range uplinks {
		on, err := forwards(link)
		if err == nil && !on {
			closed = append(closed, link)
			guardUplink(conn, link)
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	for _, link := range closed {
		if err := setForwarding(link, true); err != nil {
			return err
		}
	}
	return nil
}

// addRules makes the bridge's table. What a guest may reach is not decided here but in its own namespace,
// where a reload of the host's firewall cannot undo it.
func (s segment) addRules(conn *nftables.Conn) error {
	table := conn.AddTable(s.table())
	err := errors.Join(
		writeSet(conn, table, specialSet, specialAddresses()),
		writeSet(conn, table, trustedSet, &netipx.IPSet{}))
	from := linkIs(expr.MetaKeyIIFNAME, s.name+"\x00")
	to := linkIs(expr.MetaKeyOIFNAME, s.name+"\x00")
	addChain(conn, hookedChain(table, "prerouting", nftables.ChainHookPrerouting, nftables.ChainPriorityRaw),
		slices.Concat(from, addressIn(sourceOffset, expr.CmpOpNeq, s.subnet), drop()),
		// The kernel refuses these too, unless the host has set route_localnet.
		slices.Concat(from, addressIn(destinationOffset, expr.CmpOpEq, loopbackRange()), drop()))

	// A guest's guard lists the addresses that the host had when it was written. This chain covers a public one
	// that comes later. It runs before the host's own NAT, which would hide a container's published port.
	toHost := slices.Concat(from, toLocalAddress(),
		addressOutsideSet(destinationOffset, specialSet), addressOutsideSet(sourceOffset, trustedSet))
	addChain(conn, hookedChain(table, "host", nftables.ChainHookPrerouting, nftables.ChainPriorityMangle),
		slices.Concat(from, directionIs(replyDirection), accept()),
		slices.Concat(toHost, resetTCP()),
		slices.Concat(toHost, prohibit()))

	addChain(conn, hookedChain(table, "forward", nftables.ChainHookForward, nftables.ChainPriorityFilter),
		slices.Concat(from, linkIs(expr.MetaKeyOIFNAME, linkPrefix), drop()),
		slices.Concat(to, notReply(), drop()))

	nat := hookedChain(table, "postrouting", nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource)
	nat.Type = nftables.ChainTypeNAT
	addChain(conn, nat, slices.Concat(
		addressIn(sourceOffset, expr.CmpOpEq, s.subnet), addressIn(destinationOffset, expr.CmpOpNeq, s.subnet),
		[]expr.Any{&expr.Masq{}}))
	return err
}

// setTrusted says whether the guest at an address may reach a public address of the host, as far as its own guard
// lets it. An address keeps its entry until the next guest gets it. The caller holds the lock.
func (s segment) setTrusted(conn *nftables.Conn, address netip.Addr, trusted bool) error {
	before, err := readSet(conn, s.table(), trustedSet)
	if err != nil || before.Contains(address) == trusted {
		return err
	}
	var after netipx.IPSetBuilder
	after.AddSet(before)
	if trusted {
		after.Add(address)
	} else {
		after.Remove(address)
	}
	if err := writeSet(conn, s.table(), trustedSet, buildSet(&after)); err != nil {
		return err
	}
	return conn.Flush()
}

// guardUplink lets through replies, and ports that a container engine publishes later.
func guardUplink(conn *nftables.Conn, link string) {
	const destinationNAT = 1 << 5 // IPS_DST_NAT
	from := linkIs(expr.MetaKeyIIFNAME, link+"\x00")
	table := conn.AddTable(forwardingTable())
	addChain(conn, hookedChain(table, link, nftables.ChainHookForward, nftables.ChainPriorityFilter),
		// An invalid packet has no status for the second rule to read.
		slices.Concat(from, invalid(), drop()),
		slices.Concat(from, notReply(), connectionLacks(expr.CtKeySTATUS, destinationNAT), drop()))
}

func (s segment) removeFirewall(lastBridge bool) error {
	conn, err := nftables.New(nftables.AsLasting())
	if errors.Is(err, unix.EPROTONOSUPPORT) { // no nftables, so no table
		return nil
	} else if err != nil {
		return err
	}
	defer closeLater(conn)
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyIPv4)
	if err != nil {
		return err
	}
	if hasTable(tables, s.table()) {
		conn.DelTable(s.table())
	}
	if lastBridge && hasTable(tables, forwardingTable()) {
		if err := restoreForwarding(conn); err != nil {
			return err
		}
		conn.DelTable(forwardingTable())
	}
	return conn.Flush()
}

func restoreForwarding(conn *nftables.Conn) error {
	on, err := forwards("all")
	if on || err != nil { // someone has since made the host a router
		return err
	}
	chains, err := conn.ListChainsOfTableFamily(nftables.TableFamilyIPv4)
	if err != nil {
		return err
	}
	for _, chain := range chains {
		if chain.Table.Name != forwardingTable().Name {
			continue
		}
		err := setForwarding(chain.Name, false)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
