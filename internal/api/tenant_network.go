package api

import (
	"context"
	"net/netip"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// NetworkCeiling is the operator's say on what tenants reach. Its zero value is the public internet.
// sandbox.Spec explains the fields.
type NetworkCeiling struct {
	AllowHosts      []string // nil sets no bound, and an empty list is no network
	AllowPrivateNet []netip.Prefix
	DenyNet         []netip.Prefix
}

// NetworkRules are a tenant's say. They only take away from what the operator allows.
type NetworkRules struct {
	// Deny closes addresses and ranges.
	Deny []string
	// Allow keeps addresses and ranges open though Deny holds them, and also names if it holds 0.0.0.0/0.
	Allow []string
}

// narrow returns the network settings of a sandbox, each of them set.
func (c NetworkCeiling) narrow(rules NetworkRules) (sandbox.Changes, error) {
	policy, err := egress.AllowOverDeny(rules.Allow, rules.Deny)
	if err == nil {
		err = c.checkAllowed(rules.Allow)
	}
	if err != nil {
		return sandbox.Changes{}, Errorf(sandbox.ErrInvalid, "network rules: %v", err)
	}
	settings := sandbox.Changes{
		Network:         sandbox.NetworkBridge,
		AllowHosts:      policy.Allow.Strings(),
		AllowPrivateNet: append([]netip.Prefix{}, c.AllowPrivateNet...),
		DenyNet:         append([]netip.Prefix{}, slices.Concat(policy.Deny, c.DenyNet)...),
	}
	if settings.AllowHosts == nil {
		settings.AllowHosts = c.AllowHosts
	}
	if settings.AllowHosts != nil && len(settings.AllowHosts) == 0 {
		return sandbox.Changes{
			Network: sandbox.NetworkNone, AllowHosts: []string{egress.AnyHost},
			AllowPrivateNet: []netip.Prefix{}, DenyNet: []netip.Prefix{},
		}, nil
	}
	if settings.AllowHosts == nil {
		settings.AllowHosts = []string{egress.AnyHost}
	}
	return settings, nil
}

// checkAllowed refuses an entry that the operator does not allow, where it would otherwise just have no effect.
func (c NetworkCeiling) checkAllowed(entries []string) error {
	asked, err := egress.ParseAllowlist(entries)
	if err != nil || asked == nil {
		return err
	}
	most, err := egress.ParseAllowlist(c.AllowHosts)
	if err != nil {
		return err
	}
	for _, target := range asked {
		if isPrivateRange(target.Prefix()) && !slices.ContainsFunc(c.AllowPrivateNet, target.Prefix().Overlaps) {
			return Errorf(sandbox.ErrInvalid, "%s is private, and the operator has not opened it", target)
		}
	}
	return egress.Policy{Allow: asked}.Within(egress.Policy{Allow: most})
}

// isPrivateRange goes by the first address, and takes a range that is wider than any private one for public.
func isPrivateRange(prefix netip.Prefix) bool {
	const widest = 8
	return prefix.Bits() >= widest && isPrivate(prefix.Addr())
}

func isPrivate(address netip.Addr) bool {
	target, err := egress.ParseTarget(address.String())
	return err != nil || target.Internal()
}

// Closing returns a ceiling under which those addresses cannot be reached, whatever else is opened.
func (c NetworkCeiling) Closing(addresses []netip.Addr) NetworkCeiling {
	c.DenyNet = slices.Clone(c.DenyNet)
	for _, address := range addresses {
		closed := netip.PrefixFrom(address, address.BitLen())
		if !isPrivate(address) || slices.ContainsFunc(c.AllowPrivateNet, closed.Overlaps) {
			c.DenyNet = append(c.DenyNet, closed)
		}
	}
	return c
}

// SetNetworkRules replaces the rules of a tenant's sandbox, while its processes run on.
func (s *Service) SetNetworkRules(ctx context.Context, who Principal, target Target, rules NetworkRules) error {
	if who.tenant == nil {
		return errNoTenant
	}
	changes, err := who.tenant.ceilings.Network.narrow(rules)
	if err != nil {
		return err
	}
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.Update(ctx, changes) })
}
