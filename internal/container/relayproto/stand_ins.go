package relayproto

import (
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
)

// The relay answers a question about a name with a stand-in: a reserved address that means that name. So it knows
// which host a connection is for, whatever the protocol, and allowing a name opens no other at the same address.
//
// Each entry of the allowlist has a block of stand-ins, so that the kernel can refuse a port that it does not list.
const (
	rangeBits = 5
	blockBits = 20
	// BlockSize is the number of stand-ins in a block.
	BlockSize = 1 << (32 - blockBits)
)

// StandIns returns the range of them all.
func StandIns() netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{240}), rangeBits) }

// BlockOf returns the stand-ins of a name or a pattern. Two may share a block, as the relay judges each name again.
func BlockOf(pattern string) netip.Prefix {
	return netip.PrefixFrom(within(StandIns(), hashOf(pattern)), blockBits).Masked()
}

// StandIn returns a name's first choice in a block, or a later one. A relay that starts again makes the same.
func StandIn(block netip.Prefix, name string, choice int) netip.Addr {
	return within(block, hashOf(name)+uint32(choice))
}

func hashOf(text string) uint32 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint32(sum[:])
}

// within returns the address of a range that has the low bits of number.
func within(prefix netip.Prefix, number uint32) netip.Addr {
	address := prefix.Addr().As4()
	low := number & (1<<(32-prefix.Bits()) - 1)
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])|low)
	return netip.AddrFrom4(address)
}
