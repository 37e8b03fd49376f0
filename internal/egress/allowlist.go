package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	maxNameLength = 253
	// MaxTargets bounds an Allowlist, and each list of ranges in a Policy.
	MaxTargets = 256
	// AnyHost, as an entry for ParseAllowlist, matches every name and address.
	AnyHost = "*"
)

// Target is a name, the names beneath one, an address or a range, with one port or all.
type Target struct {
	name   string // may be AnyHost, or start with "*."
	prefix netip.Prefix
	port   uint16
}

// Allowlist is all that may be reached. A name matches only that name, "*." the names beneath it at any
// depth, and an address or range only a host that is given as an address.
type Allowlist []Target

// ParseAllowlist reads targets, and sorts them so that equal lists are equal. It returns nil, which allows every
// host, for nil and for a list with AnyHost. That can take a port too, and then allows every host on that port.
func ParseAllowlist(texts []string) (Allowlist, error) {
	if texts == nil {
		return nil, nil
	}
	if len(texts) > MaxTargets {
		return nil, fmt.Errorf("%d hosts are over the limit of %d; use *. or wider ranges", len(texts), MaxTargets)
	}
	list := make(Allowlist, len(texts))
	for i, text := range texts {
		var err error
		list[i], err = parseTarget(strings.TrimSpace(text), true)
		if err != nil {
			return nil, err
		}
	}
	if slices.Contains(list, Target{name: AnyHost}) {
		return nil, nil
	}
	slices.SortFunc(list, func(a, b Target) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(list), nil
}

// ParseTarget reads a host, *.domain, an IPv4 address, an [IPv6] address or a CIDR range, each with an optional :port.
func ParseTarget(text string) (Target, error) { return parseTarget(text, false) }

func parseTarget(text string, mayBeAnyHost bool) (Target, error) {
	var target Target
	host := text
	colon := strings.LastIndexByte(text, ':')
	hasPort := colon >= 0 && (strings.Count(text, ":") == 1 || strings.ContainsAny(text[:colon], "]/"))
	if hasPort {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return target, fmt.Errorf("'%.300s' is not a host with a port from 1 to 65535, "+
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
	target.name = CanonicalName(host)
	if mayBeAnyHost && host == AnyHost || IsHostName(strings.TrimPrefix(target.name, "*.")) {
		return target, nil
	}
	return target, fmt.Errorf("'%.300s' is not a host, an address or a CIDR range; "+
		"write each in ASCII, as in api.example.com:443 or *.example.com", text)
}

// IsHostName reports whether a canonical name is well formed, and cannot be taken for an address.
func IsHostName(name string) bool {
	labels := strings.Split(name, ".")
	_, isAddress := parseAddress(name)
	return len(name) <= maxNameLength && !slices.Contains(labels, "") && !isAddress &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" &&
		strings.Trim(labels[len(labels)-1], "0123456789") != ""
}

// Name returns the name or the pattern, or nothing for an address or a range.
func (t Target) Name() string { return t.name }

// Prefix returns the address or the range. It is not valid for a name.
func (t Target) Prefix() netip.Prefix { return t.prefix }

// Port returns 0 for every port.
func (t Target) Port() uint16 { return t.port }

// String is what ParseAllowlist reads back as the same target.
func (t Target) String() string {
	host := t.name
	switch {
	case t.prefix.IsSingleIP() && t.prefix.Addr().Is6():
		host = "[" + t.prefix.Addr().String() + "]"
	case t.prefix.IsSingleIP():
		host = t.prefix.Addr().String()
	case t.prefix.IsValid():
		host = t.prefix.String()
	}
	if t.port == anyPort {
		return host
	}
	return host + ":" + strconv.Itoa(int(t.port))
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

// CoversName reports whether the target matches a canonical name, or all that a pattern does.
func (t Target) CoversName(name string) bool {
	if suffix, isPattern := strings.CutPrefix(t.name, "*"); isPattern {
		return strings.HasSuffix(name, suffix)
	}
	return t.name != "" && t.name == name
}

// covers reports whether the target matches all that another does.
func (t Target) covers(other Target) bool {
	switch {
	case t.port != anyPort && t.port != other.port:
		return false
	case other.name != "":
		return t.CoversName(other.name)
	}
	return t.name == AnyHost || t.prefix.Contains(other.prefix.Addr()) && t.prefix.Bits() <= other.prefix.Bits()
}

func (t Target) matches(host string, port uint16) bool {
	if t.port != anyPort && port != anyPort && t.port != port {
		return false
	}
	if address, ok := parseAddress(host); ok {
		return t.name == AnyHost || t.prefix.Contains(address)
	}
	name := CanonicalName(host)
	return t.CoversName(name) && IsHostName(name)
}

// Has reports whether a target matches a host on a port, or on some port if that is 0.
func (a Allowlist) Has(host string, port uint16) bool {
	return slices.ContainsFunc(a, func(t Target) bool { return t.matches(host, port) })
}

// Strings keeps nil, which allows every host, apart from an empty list, which allows none.
func (a Allowlist) Strings() []string {
	if a == nil {
		return nil
	}
	texts := make([]string, len(a))
	for i, target := range a {
		texts[i] = target.String()
	}
	return texts
}
