package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/mcpconfig"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

const (
	defaultMCPTimeout = 2 * time.Minute
	minMCPOutput      = 1 << 10
	maxMCPOutput      = 1 << 20
)

// throwawayFlags describe a session's own sandbox. They leave --allow-private-net to egressFlags:
// it opens the ranges to that sandbox and to JavaScript alike, and with --sandbox to JavaScript alone.
func throwawayFlags() []cli.Flag {
	return slices.DeleteFunc(specFlags(), func(flag cli.Flag) bool { return flag.Names()[0] == "allow-private-net" })
}

func init() {
	sandboxFlags := throwawayFlags()
	findFlag(sandboxFlags, "network").(*cli.StringFlag).DefaultText = string(sandbox.NetworkNone)
	register(&cli.Command{
		Name:  "mcp",
		Usage: "give an agent a sandbox, as a Model Context Protocol server on standard input and output",
		Description: "Add this command line to your agent's MCP servers. Its flags are ceilings that no tool call can raise.\n" +
			"Each session gets a throwaway sandbox, with no network unless you pass --network bridge.\n" +
			"To keep the files, make a sandbox with `nativesandbox create` and name it with --sandbox.",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "sandbox", Usage: "work in the sandbox `NAME`, with the limits and network that it has", DefaultText: "a throwaway one"},
			&cli.StringFlag{Name: "timeout", Usage: "kill a command after at most `DURATION`", DefaultText: "2m"},
			&cli.StringFlag{Name: "max-output", Usage: "return at most `SIZE` of each stream, file or listing", Value: "32KiB", DefaultText: "32KiB"},
		}, sandboxFlags, limitFlags(), egressFlags()),
		Action: runMCP,
	})
}

func readMCPConfig(c *cli.Context) (config mcpconfig.Config, err error) {
	if err := refuseArguments(c); err != nil {
		return config, err
	}
	config = mcpconfig.Config{Root: c.String("root"), Sandbox: c.String("sandbox")}
	if c.IsSet("sandbox") && config.Sandbox == "" {
		return config, usageErrorf("--sandbox is empty; name a sandbox, or leave it out for a throwaway one")
	}
	for _, flag := range throwawayFlags() {
		if name := flag.Names()[0]; c.IsSet(name) && c.IsSet("sandbox") {
			return config, usageErrorf("--%s cannot go with --sandbox, which keeps its own settings; pass it to `nativesandbox create`", name)
		}
	}
	if config.Spec, err = readSpec(c); err != nil {
		return config, err
	}
	config.Spec.Network = cmp.Or(config.Spec.Network, sandbox.NetworkNone)
	if config.Script, err = readScriptLimits(c); err != nil {
		return config, err
	}
	if config.Timeout, err = readDuration(c, "timeout"); err != nil {
		return config, err
	} else if c.IsSet("timeout") && config.Timeout == 0 {
		return config, usageErrorf("--timeout cannot be 0, since an agent's commands must end; try 10m")
	}
	config.Timeout = cmp.Or(config.Timeout, defaultMCPTimeout)
	size, err := units.Parse(c.String("max-output"))
	if err != nil {
		return config, usageErrorf("--max-output: %w", err)
	} else if size.Bytes() < minMCPOutput || size.Bytes() > maxMCPOutput {
		return config, usageErrorf("--max-output %v is out of range; use %v to %v", size, units.Bytes(minMCPOutput), units.Bytes(maxMCPOutput))
	}
	config.MaxOutput = int(size.Bytes())
	return config, nil
}

func runMCP(c *cli.Context) error {
	config, err := readMCPConfig(c)
	if err != nil {
		return err
	}
	helper, err := libexec.Find("", mcpconfig.Helper)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(config)
	if err == nil {
		err = os.Setenv(mcpconfig.Variable, string(encoded))
	}
	if err == nil {
		err = syscall.Exec(helper, []string{helper}, os.Environ())
	}
	return fmt.Errorf("start %s: %w", helper, err)
}
