package build

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// ErrNoProcessTable means that no agent runs, or one of a release that has no detached processes.
var ErrNoProcessTable = errors.New("the sandbox has no process table")

// CallProcessTable sends a request about detached processes. It starts no sandbox, whose table would be empty.
func (b *Build) CallProcessTable(ctx context.Context, request agentproto.Request) (*agentclient.Call, error) {
	if b.AgentHas(agentproto.FeatureProcesses) {
		c, err := b.Refreshed().tryCall(ctx, request, nil)
		if !agentclient.IsGone(err) {
			return c, err
		}
	}
	if err := b.CheckCurrent(); err != nil {
		return nil, err
	}
	return nil, ErrNoProcessTable
}
