package netns

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"go4.org/netipx"
)

// buildSet returns what a builder holds. Its only error is for an invalid address or range, which it leaves out.
func buildSet(builder *netipx.IPSetBuilder) *netipx.IPSet {
	addresses, _ := builder.IPSet()
	return addresses
}

func addressSet(table *nftables.Table, name string) *nftables.Set {
	// Rules find a set by its name. An ID keeps the library from counting in a variable that has no lock.
	return &nftables.Set{Table: table, Name: name, ID: 1, KeyType: nftables.TypeIPAddr, Interval: true}
}

// writeSet queues the making of a set of IPv4 addresses, or the replacing of what it holds.
func writeSet(conn *nftables.Conn, table *nftables.Table, name string, addresses *netipx.IPSet) error {
	// The kernel keeps a range as its first address and the one after its last, which the highest range lacks.
	var elements []nftables.SetElement
	for _, span := range addresses.Ranges() {
		elements = append(elements, nftables.SetElement{Key: span.From().AsSlice()})
		if after := span.To().Next(); after.IsValid() {
			elements = append(elements, nftables.SetElement{Key: after.AsSlice(), IntervalEnd: true})
		}
	}
	return fillSet(conn, addressSet(table, name), elements)
}

func fillSet(conn *nftables.Conn, set *nftables.Set, elements []nftables.SetElement) error {
	if err := conn.AddSet(set, nil); err != nil {
		return err
	}
	conn.FlushSet(set)
	const perMessage = 1024 // the length of a netlink attribute has 16 bits
	for chunk := range slices.Chunk(elements, perMessage) {
		if err := conn.SetAddElements(set, chunk); err != nil {
			return err
		}
	}
	return nil
}

// readSet returns what writeSet wrote.
func readSet(conn *nftables.Conn, table *nftables.Table, name string) (*netipx.IPSet, error) {
	elements, err := conn.GetSetElements(addressSet(table, name))
	if err != nil {
		return nil, fmt.Errorf("read set %s of table %s: %w", name, table.Name, err)
	}
	slices.SortFunc(elements, func(a, b nftables.SetElement) int { return bytes.Compare(a.Key, b.Key) })
	var addresses netipx.IPSetBuilder
	for i, element := range elements {
		if element.IntervalEnd {
			continue
		}
		first, _ := netip.AddrFromSlice(element.Key)
		last := netip.AddrFrom4([4]byte{255, 255, 255, 255})
		if i+1 < len(elements) {
			after, _ := netip.AddrFromSlice(elements[i+1].Key)
			last = after.Prev()
		}
		addresses.AddRange(netipx.IPRangeFrom(first, last))
	}
	return addresses.IPSet()
}
