package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// onCurrentBuild calls do with a sandbox, and again if it was rebuilt before do could begin.
func onCurrentBuild(ctx context.Context, m *sandbox.Manager, name string, do func(*sandbox.Sandbox) error) error {
	for {
		sb, err := m.Get(ctx, name)
		if err == nil {
			err = do(sb)
		}
		if !errors.Is(err, sandbox.ErrRebuilt) {
			return err
		}
	}
}

// asUsage makes the library's refusal of a request a wrong call.
func asUsage(err error) error {
	if errors.Is(err, sandbox.ErrInvalid) {
		return exit.AsUsage(err)
	}
	return err
}

func oneName(c *cli.Context) (string, error) {
	if c.NArg() != 1 {
		return "", exit.Usagef("%s takes one NAME, not %d; see `%s --help`", c.Command.Name, c.NArg(), c.Command.HelpName)
	}
	return c.Args().First(), nil
}

func describeLimits(limits sandbox.Limits) string {
	text := fmt.Sprintf("memory %v, cpus %g, pids %d, network %s", units.Bytes(limits.MemoryBytes), limits.CPUs, limits.Pids, limits.Network)
	if limits.DiskBytes > 0 {
		text += fmt.Sprintf(", disk %v", units.Bytes(limits.DiskBytes))
	}
	return text
}
