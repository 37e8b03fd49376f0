package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/rpc"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

func rpcCommand() *cli.Command {
	return &cli.Command{
		Name:      "rpc",
		Usage:     "serve the TypeScript SDK on standard input and output",
		ArgsUsage: "PROTOCOL",
		Hidden:    true,
		Flags:     []cli.Flag{flagset.PoolFlag()},
		Action:    runRPC,
	}
}

func runRPC(c *cli.Context) error {
	if asked := c.Args().First(); asked != rpc.Protocol {
		const problem = "this build speaks protocol %s, and the SDK asks for %q; install matching releases of the two"
		return exit.Usagef(problem, rpc.Protocol, asked)
	}
	options := serviceOptions(c)
	options.Pool = c.Int("pool")
	service, err := api.Open(options)
	if err != nil {
		return err
	}
	// If the client dies, the calls in flight must still get to undo their work.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := exit.SignalContext(c)
	defer stop()
	err = rpc.Serve(ctx, service, os.Stdin, os.Stdout)
	return errors.Join(err, service.Close())
}
