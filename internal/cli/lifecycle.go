package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

func rmCommand() *cli.Command {
	return &cli.Command{
		Name: "rm", Aliases: []string{"remove"}, Usage: "end sandboxes and delete them, workspaces included", ArgsUsage: "NAME...",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "all", Usage: "remove every sandbox", DisableDefaultText: true}, flagset.JSON()},
		Action: runRm,
	}
}

func sweepCommand() *cli.Command {
	return &cli.Command{
		Name: "sweep", Usage: "free what stopped, expired and abandoned sandboxes hold; named ones keep their workspaces",
		Flags: []cli.Flag{flagset.JSON()}, Action: runSweep,
	}
}

func stopCommand() *cli.Command {
	return changeCommand("stop", "stopped", "end sandboxes' processes and keep their files; the next exec starts them again", (*sandbox.Sandbox).Stop)
}

func pauseCommand() *cli.Command {
	return changeCommand("pause", "paused", "freeze sandboxes' processes until resume", (*sandbox.Sandbox).Pause)
}

func resumeCommand() *cli.Command {
	return changeCommand("resume", "resumed", "let paused sandboxes run again", (*sandbox.Sandbox).Resume)
}

func changeCommand(name, done, usage string, change func(*sandbox.Sandbox, context.Context) error) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, ArgsUsage: "NAME...", Flags: []cli.Flag{flagset.JSON()}, Action: func(c *cli.Context) error {
		if !c.Args().Present() {
			return exit.Usagef("%s needs a NAME; `nativesandbox ls` lists them", name)
		}
		m, err := flagset.OpenManager(c)
		if err != nil {
			return err
		}
		return forEachName(c, c.Args().Slice(), done, func(name string) error {
			return onCurrentBuild(c.Context, m, name, func(sb *sandbox.Sandbox) error { return change(sb, c.Context) })
		})
	}}
}

// forEachName carries on past a failure, and reports those that succeeded under the word done.
func forEachName(c *cli.Context, names []string, done string, do func(name string) error) error {
	succeeded := []string{}
	var errs []error
	for _, name := range names {
		if err := do(name); err != nil {
			errs = append(errs, asUsage(err))
			continue
		}
		succeeded = append(succeeded, name)
		if !c.Bool("json") {
			fmt.Println(done, name)
		}
	}
	if c.Bool("json") {
		errs = append(errs, printer.JSON(map[string][]string{done: succeeded}))
	}
	return errors.Join(errs...)
}

func runRm(c *cli.Context) error {
	if c.Bool("all") == c.Args().Present() {
		return exit.Usagef("rm takes either NAME... or --all; `nativesandbox ls` lists the names")
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	if !c.Bool("all") {
		return forEachName(c, c.Args().Slice(), "removed", func(name string) error { return m.Remove(c.Context, name) })
	}
	infos, err := m.List(c.Context)
	if err != nil {
		return err
	}
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	if err := forEachName(c, names, "removed", func(name string) error {
		if err := m.Remove(c.Context, name); !errors.Is(err, sandbox.ErrNotFound) {
			return err
		}
		return nil
	}); err != nil {
		return err
	}
	_, err = m.Sweep(c.Context) // what interrupted calls left is in no list
	return err
}

func runSweep(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	report, err := m.Sweep(c.Context)
	if c.Bool("json") {
		return errors.Join(err, printer.JSON(report))
	}
	show := func(what string, names []string) {
		if len(names) > 0 {
			fmt.Printf("%s: %s\n", what, strings.Join(names, " "))
		}
	}
	show("stopped", report.Stopped)
	show("retired", report.Retired)
	show("cleaned", report.Cleaned)
	if len(report.Stopped)+len(report.Retired)+len(report.Cleaned) == 0 && err == nil {
		fmt.Println("nothing to reclaim")
	}
	return err
}
