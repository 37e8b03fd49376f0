package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Pull stores an image, or brings a stored one up to date.
func (s *Service) Pull(ctx context.Context, who Principal, ref string) (sandbox.ImageInfo, error) {
	if err := who.mayManage(); err != nil {
		return sandbox.ImageInfo{}, err
	}
	return s.manager.Pull(ctx, ref)
}

// Images lists the stored images.
func (s *Service) Images(ctx context.Context, who Principal) ([]sandbox.ImageInfo, error) {
	if err := who.mayManage(); err != nil {
		return nil, err
	}
	return s.manager.Images(ctx)
}

// RemoveImage removes an image, by reference or by digest.
func (s *Service) RemoveImage(ctx context.Context, who Principal, ref string) error {
	if err := who.mayManage(); err != nil {
		return err
	}
	return s.manager.RemoveImage(ctx, ref)
}

// PruneImages removes every image that no sandbox uses, and returns them.
func (s *Service) PruneImages(ctx context.Context, who Principal) ([]sandbox.ImageInfo, error) {
	if err := who.mayManage(); err != nil {
		return nil, err
	}
	return s.manager.PruneImages(ctx)
}
