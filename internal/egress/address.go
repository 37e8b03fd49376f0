package egress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/egress/ipranges"
)

// specialKind names the kind of an address that is not public, and is "" for one that is.
func specialKind(address netip.Addr) string {
	if !address.IsValid() {
		return "reserved"
	}
	address = unwrap(address)
	return overlappedKind(netip.PrefixFrom(address, address.BitLen()))
}

func overlappedKind(prefix netip.Prefix) string {
	for _, special := range ipranges.Special() {
		if special.Overlaps(prefix) {
			return special.Kind
		}
	}
	return ""
}

// unwrap returns the IPv4 address that a mapped, NAT64 or 6to4 address leads to.
func unwrap(address netip.Addr) netip.Addr {
	const nat64, sixToFour = "\x00\x64\xff\x9b\x00\x00\x00\x00\x00\x00\x00\x00", "\x20\x02"
	raw := address.As16()
	switch {
	case string(raw[:12]) == nat64:
		return netip.AddrFrom4([4]byte(raw[12:]))
	case string(raw[:2]) == sixToFour:
		return netip.AddrFrom4([4]byte(raw[2:6]))
	}
	return address.Unmap().WithZone("")
}

func isThisHost(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(candidate net.Addr) bool {
		network, ok := candidate.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

// parseAddress also reads IPv4 as inet_aton and URLs do: 2130706433, 0x7f.1, 0177.0.0.1.
func parseAddress(host string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.Unmap().WithZone(""), true
	}
	parts := strings.Split(strings.TrimSuffix(lowerASCII(host), "."), ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		base := 10
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		if digits, isHex := strings.CutPrefix(part, "0x"); isHex {
			part = "0" + digits
			base = 16
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		number, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(value)))), true
}

// lowerASCII is not strings.ToLower, which would make "İ.example" equal to another domain, "i.example".
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// CanonicalName gives a host name one spelling: in lower case, and with no dot at its end.
func CanonicalName(host string) string { return strings.TrimSuffix(lowerASCII(host), ".") }

// ParsePrefix reads a CIDR range or one address.
func ParsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%q is not an address or a CIDR range such as 10.1.0.0/16", text)
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

// withoutServer keeps the address of the host's name server from a function.
func withoutServer(err error) error {
	failure, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return err
	}
	told := *failure
	told.Server = ""
	if !told.IsNotFound {
		told.Err = "the name server gave no answer"
	}
	return &told
}
