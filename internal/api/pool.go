package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// DefaultPool is the size of a server's warm pool.
const DefaultPool = 8

// Close removes the spares of the service's pool. Its sandboxes stay.
func (s *Service) Close() error { return s.manager.Close() }

// WarmForTenant has the pool keep spares for a CreateAsTenant with no rules. They are no tenant's until then.
func (s *Service) WarmForTenant(ctx context.Context, who Principal, asked sandbox.Spec, count int) error {
	if who.tenant == nil {
		return errNoTenant
	}
	spec, err := s.limitSpec(ctx, who, asked, NetworkRules{})
	if err != nil {
		return err
	}
	return s.manager.Warm(ctx, spec, count)
}
