package netns

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// forwardingTable is shared by all roots. It has a chain for each uplink whose
// forwarding we turned on, which both records that and keeps the host from
// becoming a router for its neighbours.
func forwardingTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox-forwarding"}
}

func (b *Bridge) table() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox-" + b.name}
}

// ensureFirewall also puts back a table that a reload of the host's firewall flushed.
func (b *Bridge) ensureFirewall(subnet netip.Prefix, uplinks []string, fresh bool) error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	defer closeLater(conn)
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyIPv4)
	if err != nil {
		return err
	}
	if hasTable(tables, b.table()) && fresh {
		conn.DelTable(b.table())
	}
	if !hasTable(tables, b.table()) || fresh {
		b.addRules(conn, subnet)
	}
	var closed []string
	for _, link := range uplinks {
		if on, err := forwards(link); err == nil && !on {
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

// closeLater spares the caller the kernel's wait, of an RCU period or more, at the close of a socket that changed rules.
func closeLater(conn *nftables.Conn) { go func() { _ = conn.CloseLasting() }() }

func (b *Bridge) addRules(conn *nftables.Conn, subnet netip.Prefix) {
	table := conn.AddTable(b.table())
	from, to := linkIs(expr.MetaKeyIIFNAME, b.name+"\x00"), linkIs(expr.MetaKeyOIFNAME, b.name+"\x00")
	addChain(conn, &nftables.Chain{Table: table, Name: "prerouting", Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw},
		slices.Concat(from, addressIn(sourceOffset, expr.CmpOpNeq, subnet), drop()),
		// The kernel refuses these too, unless the host has set route_localnet.
		slices.Concat(from, addressIn(destinationOffset, expr.CmpOpEq, netip.MustParsePrefix("127.0.0.0/8")), drop()))
	addChain(conn, &nftables.Chain{Table: table, Name: "forward", Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter},
		slices.Concat(from, linkIs(expr.MetaKeyOIFNAME, linkPrefix), drop()),
		slices.Concat(to, notReply(), drop()))
	addChain(conn, &nftables.Chain{Table: table, Name: "postrouting", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource},
		slices.Concat(addressIn(sourceOffset, expr.CmpOpEq, subnet), addressIn(destinationOffset, expr.CmpOpNeq, subnet), []expr.Any{&expr.Masq{}}))
}

// guardUplink lets through replies, and ports that a container engine publishes later.
func guardUplink(conn *nftables.Conn, link string) {
	const destinationNAT = 1 << 5 // IPS_DST_NAT
	from := linkIs(expr.MetaKeyIIFNAME, link+"\x00")
	addChain(conn, &nftables.Chain{Table: conn.AddTable(forwardingTable()), Name: link, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter},
		// An invalid packet has no status for the second rule to read.
		slices.Concat(from, connectionLacks(expr.CtKeySTATE, expr.CtStateBitNEW|expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED), drop()),
		slices.Concat(from, notReply(), connectionLacks(expr.CtKeySTATUS, destinationNAT), drop()))
}

func (b *Bridge) removeFirewall(lastBridge bool) error {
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
	if hasTable(tables, b.table()) {
		conn.DelTable(b.table())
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
	if on, err := forwards("all"); on || err != nil { // someone has since made the host a router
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
		if err := setForwarding(chain.Name, false); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func hasTable(tables []*nftables.Table, want *nftables.Table) bool {
	return slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == want.Name })
}

func addChain(conn *nftables.Conn, chain *nftables.Chain, rules ...[]expr.Any) {
	if chain.Type == "" {
		chain.Type = nftables.ChainTypeFilter
	}
	conn.FlushChain(conn.AddChain(chain))
	for _, rule := range rules {
		conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: rule})
	}
}

// Offsets in the IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

// linkIs compares a whole name if name ends in NUL, and otherwise its start.
func linkIs(key expr.MetaKey, name string) []expr.Any {
	data := []byte(name)
	if data[len(data)-1] == 0 {
		data = append(data, make([]byte, unix.IFNAMSIZ-len(data))...)
	}
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data}}
}

func addressIn(offset uint32, op expr.CmpOp, subnet netip.Prefix) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: net.CIDRMask(subnet.Bits(), 32), Xor: make([]byte, 4)},
		&expr.Cmp{Op: op, Register: 1, Data: subnet.Addr().AsSlice()},
	}
}

func connectionLacks(key expr.CtKey, bits uint32) []expr.Any {
	return []expr.Any{
		&expr.Ct{Key: key, Register: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: binaryutil.NativeEndian.PutUint32(bits), Xor: make([]byte, 4)},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: make([]byte, 4)},
	}
}

func notReply() []expr.Any {
	return connectionLacks(expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
}

func drop() []expr.Any { return []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}} }
