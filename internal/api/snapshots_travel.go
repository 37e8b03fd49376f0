package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// PushSnapshot sends a snapshot to a registry as an image, with this host's credentials.
func (s *Service) PushSnapshot(ctx context.Context, who Principal, name, ref string) (sandbox.PushedSnapshot, error) {
	if err := who.mayManage(); err != nil {
		return sandbox.PushedSnapshot{}, err
	}
	return s.manager.PushSnapshot(ctx, name, ref)
}

// PullSnapshot stores a pushed snapshot under a name. It is the tenant's whose label it has.
func (s *Service) PullSnapshot(
	ctx context.Context, who Principal, ref, name string, options sandbox.SnapshotOptions,
) (sandbox.SnapshotInfo, error) {
	if err := who.mayManage(); err != nil {
		return sandbox.SnapshotInfo{}, err
	}
	defer s.ledger.doubt()
	return s.manager.PullSnapshot(ctx, ref, name, options)
}
