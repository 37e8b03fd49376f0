package servecmd

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/mcpserver"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

const (
	defaultMCPTimeout = 2 * time.Minute
	minMCPOutput      = 1 << 10
	maxMCPOutput      = 1 << 20
)

// throwawayFlags describe a session's own sandbox. They leave --allow-private-net to flagset.Egress:
// it opens the ranges to that sandbox and to JavaScript alike, and with --sandbox to JavaScript alone.
func throwawayFlags() []cli.Flag {
	return slices.DeleteFunc(flagset.Spec(), func(flag cli.Flag) bool { return flag.Names()[0] == "allow-private-net" })
}

func mcpCommand() *cli.Command {
	sandboxFlags := throwawayFlags()
	flagset.Find(sandboxFlags, "network").(*cli.StringFlag).DefaultText = string(sandbox.NetworkNone)
	return &cli.Command{
		Name:  "mcp",
		Usage: "give an agent a sandbox, as a Model Context Protocol server on standard input and output",
		Description: "Add this command line to your agent's MCP servers. " +
			"Its flags are ceilings that no tool call can raise.\n" +
			"Each session gets a throwaway sandbox, " +
			"with no network unless you pass --allow-host or --network bridge.\n" +
			"To keep the files, make a sandbox with `nativesandbox create` and name it with --sandbox.",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{
				Name:        "sandbox",
				Usage:       "work in the sandbox `NAME`, with the limits and network that it has",
				DefaultText: "a throwaway one",
			},
			&cli.StringFlag{Name: "timeout", Usage: "kill a command after at most `DURATION`", DefaultText: "2m"},
			&cli.StringFlag{
				Name:        "max-output",
				Usage:       "return at most `SIZE` of each stream, file or listing",
				Value:       "32KiB",
				DefaultText: "32KiB",
			},
		}, sandboxFlags, flagset.Limits(), flagset.Egress()),
		Action: runMCP,
	}
}

func readMCPConfig(c *cli.Context) (config mcpserver.Config, err error) {
	if err := checkMCPArguments(c); err != nil {
		return config, err
	}
	config.Root = c.String("root")
	config.Sandbox = c.String("sandbox")
	config.Spec, err = flagset.ReadSpec(c)
	if err != nil {
		return config, err
	}
	if len(config.Spec.AllowHosts) > 0 {
		config.Spec.Network = cmp.Or(config.Spec.Network, sandbox.NetworkBridge)
	}
	config.Spec.Network = cmp.Or(config.Spec.Network, sandbox.NetworkNone)
	config.Script, err = flagset.ReadScriptLimits(c)
	if err != nil {
		return config, err
	}
	config.Timeout, err = readMCPTimeout(c)
	if err != nil {
		return config, err
	}
	config.MaxOutput, err = readMaxOutput(c)
	return config, err
}

func checkMCPArguments(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	if !c.IsSet("sandbox") {
		return nil
	}
	if c.String("sandbox") == "" {
		return exit.Usagef("--sandbox is empty; name a sandbox, or leave it out for a throwaway one")
	}
	for _, flag := range throwawayFlags() {
		if name := flag.Names()[0]; c.IsSet(name) {
			const problem = "--%s cannot go with --sandbox, which keeps its own settings; " +
				"pass it to `nativesandbox create`"
			return exit.Usagef(problem, name)
		}
	}
	return nil
}

func readMCPTimeout(c *cli.Context) (time.Duration, error) {
	if !c.IsSet("timeout") {
		return defaultMCPTimeout, nil
	}
	timeout, err := flagset.ReadDuration(c, "timeout")
	if err == nil && timeout == 0 {
		return 0, exit.Usagef("--timeout cannot be 0, since an agent's commands must end; try 10m")
	}
	return timeout, err
}

func readMaxOutput(c *cli.Context) (int, error) {
	size, err := units.Parse(c.String("max-output"))
	if err != nil {
		return 0, exit.Usagef("--max-output: %w", err)
	}
	if size.Bytes() < minMCPOutput || size.Bytes() > maxMCPOutput {
		const problem = "--max-output %v is out of range; use %v to %v"
		return 0, exit.Usagef(problem, size, units.Bytes(minMCPOutput), units.Bytes(maxMCPOutput))
	}
	return int(size.Bytes()), nil
}

func runMCP(c *cli.Context) error {
	config, err := readMCPConfig(c)
	if err != nil {
		return err
	}
	if c.IsSet("env") {
		return restartWithoutFlags(config)
	}
	return serveMCP(c.Context, config)
}

func serveMCP(ctx context.Context, config mcpserver.Config) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // outlive the client, to remove the sandbox
	return mcpserver.Serve(ctx, config)
}
