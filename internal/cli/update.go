package cli

import (
	"fmt"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// updatable are the flags of create that update takes too.
var updatable = []string{
	"memory", "cpus", "pids", "shm-size", "network", "allow-private-net", "idle-timeout", "max-lifetime", "env",
}

func updateCommand() *cli.Command {
	return &cli.Command{
		Name:      "update",
		Usage:     "change a sandbox's limits, variables, lifetimes or network while its processes run on",
		ArgsUsage: "NAME",
		Description: "A limit may go up or down, but memory not beneath what is in use. An omitted setting stays,\n" +
			"and a lifetime of 0 lifts it. Variables are for the commands that start afterwards.",
		Flags:  append(changeFlags(), flagset.JSON()),
		Action: runUpdate,
	}
}

func changeFlags() (flags []cli.Flag) {
	all := flagset.Spec()
	for _, name := range updatable {
		flag := flagset.Find(all, name)
		if text, ok := flag.(*cli.StringFlag); ok {
			text.DefaultText, text.Category = "", "" // there is no default but what the sandbox has
		}
		flags = append(flags, flag)
	}
	unset := &cli.StringSliceFlag{Name: "unset-env", Usage: "take away the variable `KEY`; may be repeated"}
	return append(flags, unset)
}

func readChanges(c *cli.Context) (sandbox.Changes, error) {
	if !slices.ContainsFunc(updatable, c.IsSet) && !c.IsSet("unset-env") {
		return sandbox.Changes{}, exit.Usagef("update needs something to change, like --memory 1GiB; see `%s --help`",
			c.Command.HelpName)
	}
	spec, err := flagset.ReadSpec(c)
	changes := sandbox.Changes{
		Memory: spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids, ShmSize: spec.ShmSize,
		Network: spec.Network, AllowPrivateNet: spec.AllowPrivateNet,
		Env: slices.Concat(spec.Env, spec.AddEnv), UnsetEnv: c.StringSlice("unset-env"),
	}
	if c.IsSet("idle-timeout") {
		changes.IdleTimeout = &spec.IdleTimeout
	}
	if c.IsSet("max-lifetime") {
		changes.MaxLifetime = &spec.MaxLifetime
	}
	return changes, err
}

func runUpdate(c *cli.Context) error {
	name, err := oneName(c)
	if err != nil {
		return err
	}
	changes, err := readChanges(c)
	if err != nil {
		return err
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	return onCurrentBuild(ctx, m, name, func(sb *sandbox.Sandbox) error {
		if err := sb.Update(ctx, changes); err != nil {
			return asUsage(err)
		}
		stats, _ := sb.Stats(ctx) // only for the note
		if changes.Pids > 0 && stats.Pids >= int64(changes.Pids) {
			printer.Notef("%s has %d processes and threads, so no new one starts until fewer than %d are left",
				name, stats.Pids, changes.Pids)
		}
		return printUpdated(c, sb.Info())
	})
}

func printUpdated(c *cli.Context, info sandbox.Info) error {
	if !c.Bool("json") {
		_, err := fmt.Printf("updated %s: %s\n", info.Name, describeLimits(info.Limits))
		return err
	}
	return printer.JSON(struct {
		Name          string         `json:"name"`
		ID            string         `json:"id"`
		State         sandbox.State  `json:"state"`
		Limits        sandbox.Limits `json:"limits"`
		IdleTimeoutMs int64          `json:"idleTimeoutMs"`
		MaxLifetimeMs int64          `json:"maxLifetimeMs"`
	}{info.Name, info.ID, info.State, info.Limits, info.IdleTimeoutMs, info.MaxLifetimeMs})
}
