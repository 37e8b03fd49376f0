package rpc

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/host/version"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func (call) version(context.Context, struct{}) (string, error) { return version.String(), nil }

// check proves that this host can make a sandbox and enforce its limits.
func (c call) check(ctx context.Context, _ struct{}) error {
	throwaway, err := c.service.Temporary(ctx, c.who, sandbox.Spec{Network: sandbox.NetworkNone})
	if err != nil {
		return err
	}
	return c.service.Remove(context.WithoutCancel(ctx), c.who, throwaway)
}

func (c call) pull(ctx context.Context, p pullParams) (sandbox.ImageInfo, error) {
	return c.service.Pull(ctx, c.who, p.Image)
}
