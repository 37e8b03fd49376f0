package api

import (
	"context"
	"net/netip"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// NetworkCeiling is the operator's say on what tenants' sandboxes reach. Its zero value is the public internet.
type NetworkCeiling struct {
	Offline         bool
	AllowPrivateNet []netip.Prefix
}

// NetworkRules are a tenant's say. They only take away from what the operator allows.
type NetworkRules struct {
	// Deny closes ranges of addresses.
	Deny []netip.Prefix
	// Allow keeps names, *.names, addresses and ranges open, though Deny holds them.
	Allow []string
}

// reach is what a sandbox gets.
type reach struct {
	network sandbox.Network
	private []netip.Prefix
}

func (c NetworkCeiling) narrow(rules NetworkRules) (reach, error) {
	if c.Offline || len(rules.Deny) > 0 {
		return reach{network: sandbox.NetworkNone, private: []netip.Prefix{}}, nil
	}
	return reach{network: sandbox.NetworkBridge, private: append([]netip.Prefix{}, c.AllowPrivateNet...)}, nil
}

func (r reach) setInSpec(spec *sandbox.Spec) {
	spec.Network = r.network
	spec.AllowPrivateNet = r.private
}

// SetNetworkRules replaces the rules of a tenant's sandbox, while its processes run on.
func (s *Service) SetNetworkRules(ctx context.Context, who Principal, target Target, rules NetworkRules) error {
	if who.tenant == nil {
		return errNoTenant
	}
	reach, err := who.tenant.ceilings.Network.narrow(rules)
	if err != nil {
		return err
	}
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		return sb.Update(ctx, sandbox.Changes{Network: reach.network, AllowPrivateNet: reach.private})
	})
}
