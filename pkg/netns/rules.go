package netns

import (
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// This file has the words that nftables rules are made of: tables, chains, matches and verdicts.

// closeLater spares the caller the kernel's wait, of an RCU period or more, when a socket that changed rules closes.
func closeLater(conn *nftables.Conn) { go func() { _ = conn.CloseLasting() }() }

func hasTable(tables []*nftables.Table, want *nftables.Table) bool {
	return slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == want.Name })
}

func tableExists(conn *nftables.Conn, table *nftables.Table) (bool, error) {
	tables, err := conn.ListTablesOfFamily(table.Family)
	return hasTable(tables, table), err
}

func hookedChain(
	table *nftables.Table, name string, hook *nftables.ChainHook, priority *nftables.ChainPriority,
) *nftables.Chain {
	return &nftables.Chain{Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: priority}
}

// addChain makes a chain, or replaces the rules of one that exists.
func addChain(conn *nftables.Conn, chain *nftables.Chain, rules ...[]expr.Any) {
	conn.FlushChain(conn.AddChain(chain))
	for _, rule := range rules {
		conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: rule})
	}
}

const loopbackLink = "lo\x00"

// Offsets in the IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

// Offsets in the TCP and UDP headers.
const (
	sourcePortOffset      = 0
	destinationPortOffset = 2
)

// The two directions of a tracked connection.
const (
	originalDirection = 0
	replyDirection    = 1
)

func equals(data ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }

// linkIs compares a whole name if name ends in NUL, and otherwise its start.
func linkIs(key expr.MetaKey, name string) []expr.Any {
	data := []byte(name)
	if data[len(data)-1] == 0 {
		data = append(data, make([]byte, unix.IFNAMSIZ-len(data))...)
	}
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, equals(data...)}
}

func loadAddress(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

func mask(bits []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: bits, Xor: make([]byte, 4)}
}

func addressIn(offset uint32, op expr.CmpOp, subnet netip.Prefix) []expr.Any {
	return []expr.Any{
		loadAddress(offset),
		mask(net.CIDRMask(subnet.Bits(), 32)),
		&expr.Cmp{Op: op, Register: 1, Data: subnet.Addr().AsSlice()},
	}
}

func addressInSet(offset uint32, set string) []expr.Any {
	return []expr.Any{loadAddress(offset), &expr.Lookup{SourceRegister: 1, SetName: set}}
}

func addressOutsideSet(offset uint32, set string) []expr.Any {
	return []expr.Any{loadAddress(offset), &expr.Lookup{SourceRegister: 1, SetName: set, Invert: true}}
}

// destinationInSet matches TCP whose address and port are in a set of such pairs.
func destinationInSet(set string) []expr.Any {
	const afterAddress = unix.NFT_REG32_01
	return append(protocolIs(unix.IPPROTO_TCP),
		loadAddress(destinationOffset),
		&expr.Payload{
			DestRegister: afterAddress, Base: expr.PayloadBaseTransportHeader, Offset: destinationPortOffset, Len: 2,
		},
		&expr.Lookup{SourceRegister: 1, SetName: set})
}

func toLocalAddress() []expr.Any {
	return []expr.Any{
		&expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true},
		equals(binaryutil.NativeEndian.PutUint32(unix.RTN_LOCAL)...),
	}
}

func protocolIs(protocol byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equals(protocol)}
}

func portIs(protocol byte, offset uint32, port uint16) []expr.Any {
	return append(protocolIs(protocol),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2},
		equals(binaryutil.BigEndian.PutUint16(port)...))
}

func directionIs(direction byte) []expr.Any {
	return []expr.Any{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: 1}, equals(direction)}
}

func connectionLacks(key expr.CtKey, bits uint32) []expr.Any {
	return []expr.Any{
		&expr.Ct{Key: key, Register: 1},
		mask(binaryutil.NativeEndian.PutUint32(bits)),
		equals(0, 0, 0, 0),
	}
}

func notReply() []expr.Any {
	return connectionLacks(expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
}

// invalid matches a packet that fits no connection and cannot begin one.
func invalid() []expr.Any {
	return connectionLacks(expr.CtKeySTATE, expr.CtStateBitNEW|expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
}

func stateIs(bit uint32) []expr.Any { return connectionHas(expr.CtKeySTATE, bit) }

// wasDiverted is needed because the rules after divertTo still see the link that the packet was first bound for.
func wasDiverted() []expr.Any {
	const destinationNAT = 1 << 5 // IPS_DST_NAT
	return connectionHas(expr.CtKeySTATUS, destinationNAT)
}

func connectionHas(key expr.CtKey, bit uint32) []expr.Any {
	return []expr.Any{
		&expr.Ct{Key: key, Register: 1},
		mask(binaryutil.NativeEndian.PutUint32(bit)),
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: make([]byte, 4)},
	}
}

func resetOfEstablished() []expr.Any {
	const flagsOffset, resetFlag = 13, 0x04
	flagIsSet := []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flagsOffset, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{resetFlag}, Xor: []byte{0}},
		equals(resetFlag),
	}
	return slices.Concat(protocolIs(unix.IPPROTO_TCP), flagIsSet, stateIs(expr.CtStateBitESTABLISHED))
}

func divertTo(address netip.Addr, port uint16) []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: 1, Data: address.AsSlice()},
		&expr.Immediate{Register: 2, Data: binaryutil.BigEndian.PutUint16(port)},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2},
	}
}

func countAsBlocked() []expr.Any {
	return []expr.Any{&expr.Objref{Type: unix.NFT_OBJECT_COUNTER, Name: blockedCounter}}
}

func accept() []expr.Any { return []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}} }

func drop() []expr.Any { return []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}} }

// resetTCP makes a connection fail at once. An ICMP error would not end one that is established.
func resetTCP() []expr.Any {
	return append(protocolIs(unix.IPPROTO_TCP), &expr.Reject{Type: unix.NFT_REJECT_TCP_RST})
}

func prohibit() []expr.Any {
	const administrativelyProhibited = 13 // RFC 1812, section 5.2.7.1
	return []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: administrativelyProhibited}}
}
