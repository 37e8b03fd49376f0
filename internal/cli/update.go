package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// updatable are the flags of create that update takes too.
var updatable = []string{
	"memory", "cpus", "pids", "shm-size", "network", "allow-private-net", "idle-timeout", "max-lifetime", "env",
	"label", "allow-host", "bind-secret", "publish",
}

func updateCommand() *cli.Command {
	return &cli.Command{
		Name:      "update",
		Usage:     "change a sandbox's limits, variables, lifetimes, ports or network while its processes run on",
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
			text.DefaultText = "" // there is no default but what the sandbox has
			text.Category = ""
		}
		flags = append(flags, flag)
	}
	unset := &cli.StringSliceFlag{Name: "unset-env", Usage: "take away the variable `KEY`; may be repeated"}
	unsetLabel := &cli.StringSliceFlag{Name: "unset-label", Usage: "take away the label `KEY`; may be repeated"}
	return append(flags, unset, unsetLabel)
}

func readChanges(c *cli.Context) (sandbox.Changes, error) {
	if !slices.ContainsFunc(updatable, c.IsSet) && !c.IsSet("unset-env") && !c.IsSet("unset-label") {
		return sandbox.Changes{}, exit.Usagef("update needs something to change, like --memory 1GiB; see `%s --help`",
			c.Command.HelpName)
	}
	spec, err := flagset.ReadSpec(c)
	changes := sandbox.Changes{
		Memory:          spec.Memory,
		CPUs:            spec.CPUs,
		Pids:            spec.Pids,
		ShmSize:         spec.ShmSize,
		Network:         spec.Network,
		AllowPrivateNet: spec.AllowPrivateNet,
		AllowHosts:      spec.AllowHosts,
		Secrets:         spec.Secrets,
		Publish:         spec.Publish,
		Env:             slices.Concat(spec.Env, spec.AddEnv),
		UnsetEnv:        c.StringSlice("unset-env"),
		Labels:          spec.Labels,
		UnsetLabels:     c.StringSlice("unset-label"),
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
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	updated, err := service.Update(ctx, operator, api.Named(name), changes)
	if err != nil {
		return asUsage(err)
	}
	noteReach(c, updated.Info)
	if changes.Pids > 0 {
		noteIfAtPidsLimit(ctx, service, name, changes.Pids)
	}
	if c.Bool("json") {
		return printer.JSON(updated)
	}
	_, err = fmt.Printf("updated %s: %s\n", updated.Name, describeLimits(updated.Limits))
	return err
}

func noteIfAtPidsLimit(ctx context.Context, service *api.Service, name string, limit int) {
	stats, err := service.Stats(ctx, operator, name)
	if err != nil {
		return // the update itself has worked
	}
	if count := stats[0].Pids; count >= int64(limit) {
		const note = "%s has %d processes and threads, so no new one starts until fewer than %d are left"
		printer.Notef(note, name, count, limit)
	}
}
