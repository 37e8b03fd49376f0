package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// asUsage makes the library's refusal of a request a wrong call.
func asUsage(err error) error {
	if errors.Is(err, sandbox.ErrInvalid) {
		return exit.AsUsage(err)
	}
	return err
}

func oneName(c *cli.Context) (string, error) {
	if c.NArg() != 1 {
		const problem = "%s takes one NAME, not %d; see `%s --help`"
		return "", exit.Usagef(problem, c.Command.Name, c.NArg(), c.Command.HelpName)
	}
	return c.Args().First(), nil
}

func describeLimits(limits sandbox.Limits) string {
	memory := units.Bytes(limits.MemoryBytes)
	text := fmt.Sprintf("memory %v, cpus %g, pids %d, network %s", memory, limits.CPUs, limits.Pids, limits.Network)
	if limits.DiskBytes > 0 {
		text += fmt.Sprintf(", disk %v", units.Bytes(limits.DiskBytes))
	}
	return text
}

func milliseconds(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

// operator is who the command line acts as: whoever can run it owns the state folder.
var operator = api.Operator()

func openService(c *cli.Context) (*api.Service, error) {
	return api.Open(serviceOptions(c))
}

func serviceOptions(c *cli.Context) sandbox.Options {
	return sandbox.Options{Root: c.String("root"), Progress: os.Stderr}
}
