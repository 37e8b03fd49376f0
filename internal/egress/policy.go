package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Policy says what one sandbox, function or workflow may reach. Its zero value allows every public address.
type Policy struct {
	// Allow lists all that may be reached. Nil sets no such bound, and an empty list allows nothing.
	Allow Allowlist
	// Deny lists addresses that are refused whatever else allows them, also when a listed name resolves to one.
	Deny []netip.Prefix
	// AllowPrivate opens private ranges, besides those of the Config. Allow still applies to them.
	AllowPrivate []netip.Prefix
	// MaxCalls is the limit of CheckCalls. Zero is none.
	MaxCalls int
	Secrets  []Secret
}

// Lists reports whether Allow lets a host be reached on a port, or on some port if that is 0.
func (p Policy) Lists(host string, port uint16) bool {
	return p.Allow == nil || p.Allow.Has(host, port)
}

func (p Policy) denies(address netip.Addr) bool {
	return anyContains(p.Deny, address) || anyContains(p.Deny, unwrap(address))
}

func anyContains(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// Within returns nil if the policy only narrows outer, and otherwise names something that it would open.
// Secrets open nothing, so they are not compared.
func (p Policy) Within(outer Policy) error {
	if outer.Allow != nil && p.Allow == nil {
		return errors.New("it allows every host, and only some may be")
	}
	for _, target := range p.Allow {
		if outer.Allow != nil && !slices.ContainsFunc(outer.Allow, func(t Target) bool { return t.covers(target) }) {
			return fmt.Errorf("%s is not among the hosts that may be allowed", target)
		}
	}
	if opened := subtract(p.AllowPrivate, outer.AllowPrivate); len(opened) > 0 {
		return fmt.Errorf("%s is not among the private ranges that may be opened", opened[0])
	}
	for _, denied := range subtract(outer.Deny, p.Deny) {
		// A name can resolve to any address.
		mayReach := func(t Target) bool { return t.name != "" || t.prefix.Overlaps(denied) }
		if p.Allow == nil || slices.ContainsFunc(p.Allow, mayReach) {
			return fmt.Errorf("%s must stay denied", denied)
		}
	}
	if outer.MaxCalls > 0 && (p.MaxCalls <= 0 || p.MaxCalls > outer.MaxCalls) {
		return fmt.Errorf("it allows more than %d calls", outer.MaxCalls)
	}
	return nil
}

// AllowOverDeny returns the policy of two lists of which the allowed wins, and all else is open.
// Denied are addresses and ranges. Names can be allowed only if that is 0.0.0.0/0, which closes all the rest.
func AllowOverDeny(allowed, denied []string) (policy Policy, err error) {
	if len(denied) > MaxTargets {
		return Policy{}, fmt.Errorf("%d denied ranges are over the limit of %d", len(denied), MaxTargets)
	}
	ranges := make([]netip.Prefix, len(denied))
	for i, text := range denied {
		ranges[i], err = ParsePrefix(text)
		if err != nil {
			return Policy{}, err
		}
	}
	list, err := ParseAllowlist(append([]string{}, allowed...))
	if err != nil || list == nil {
		return Policy{}, err
	}
	everything := []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}
	if len(subtract(everything, ranges)) == 0 {
		return Policy{Allow: list}, nil
	}
	var exempt []netip.Prefix
	for _, target := range list {
		if target.name != "" || target.port != anyPort {
			return Policy{}, fmt.Errorf("to allow %s, deny 0.0.0.0/0; only addresses can be exempt from less", target)
		}
		exempt = append(exempt, target.prefix)
	}
	return Policy{Deny: subtract(ranges, exempt)}, nil
}

// subtract returns the ranges of the addresses that are in from and not in taken.
func subtract(from, taken []netip.Prefix) []netip.Prefix {
	var rest netipx.IPSetBuilder
	for _, prefix := range from {
		rest.AddPrefix(prefix)
	}
	for _, prefix := range taken {
		rest.RemovePrefix(prefix)
	}
	set, _ := rest.IPSet() // its only error is for an invalid range, which it leaves out
	return set.Prefixes()
}
