package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const maxNameLength = 253

// Target is a name, an address or a range, with one port or all.
type Target struct {
	name   string
	prefix netip.Prefix
	port   uint16
}

// Allowlist is all that a function may reach. A name matches only that name, and an
// address or range only a host that is given as an address.
type Allowlist []Target

// ParseTarget reads a host, an IPv4 address, an [IPv6] address or a CIDR range, each with an optional :port.
func ParseTarget(text string) (Target, error) {
	var target Target
	host := text
	colon := strings.LastIndexByte(text, ':')
	hasPort := colon >= 0 && (strings.Count(text, ":") == 1 || strings.ContainsAny(text[:colon], "]/"))
	if hasPort {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return target, fmt.Errorf("'%s' is not a host with a port from 1 to 65535, "+
				"such as api.example.com:443", text)
		}
		host = text[:colon]
		target.port = uint16(port)
	}
	if address, ok := parseAddress(host); ok {
		target.prefix = netip.PrefixFrom(address, address.BitLen())
		return target, nil
	}
	if prefix, err := ParsePrefix(strings.NewReplacer("[", "", "]", "").Replace(host)); err == nil {
		target.prefix = prefix
		return target, nil
	}
	target.name = canonicalName(host)
	if !isHostName(target.name) {
		return target, fmt.Errorf("'%s' is not a host, an address or a CIDR range; "+
			"name each host in full and in ASCII, as in api.example.com:443", text)
	}
	return target, nil
}

func isHostName(name string) bool {
	labels := strings.Split(name, ".")
	return len(name) <= maxNameLength && !slices.Contains(labels, "") &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" &&
		strings.Trim(labels[len(labels)-1], "0123456789") != ""
}

// Internal says that the target is, or overlaps, what the guard refuses by default.
func (t Target) Internal() bool {
	switch {
	case t.name != "":
		return strings.HasSuffix("."+t.name, ".localhost")
	case t.prefix.IsSingleIP():
		return specialKind(t.prefix.Addr()) != ""
	}
	return overlappedKind(t.prefix) != ""
}

func (t Target) matches(host string, port uint16) bool {
	if t.port != anyPort && port != anyPort && t.port != port {
		return false
	}
	if address, ok := parseAddress(host); ok {
		return t.prefix.Contains(address)
	}
	return t.name != "" && t.name == canonicalName(host)
}

func (a Allowlist) has(host string, port uint16) bool {
	return slices.ContainsFunc(a, func(t Target) bool { return t.matches(host, port) })
}
