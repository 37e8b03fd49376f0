package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

func rmCommand() *cli.Command {
	return &cli.Command{
		Name:      "rm",
		Aliases:   []string{"remove"},
		Usage:     "end sandboxes and delete them, workspaces included",
		ArgsUsage: "NAME...",
		Flags:     []cli.Flag{flagset.Switch("all", "remove every sandbox"), flagset.JSON()},
		Action:    runRm,
	}
}

func sweepCommand() *cli.Command {
	return &cli.Command{
		Name:   "sweep",
		Usage:  "free what stopped, expired and abandoned sandboxes hold; named ones keep their files",
		Flags:  []cli.Flag{flagset.JSON()},
		Action: runSweep,
	}
}

func stopCommand() *cli.Command {
	const usage = "end sandboxes' processes and keep their files; the next exec starts them again"
	return changeCommand("stop", "stopped", usage, (*api.Service).Stop)
}

// stateChange is a method of the service that takes a sandbox to another state.
type stateChange func(*api.Service, context.Context, api.Principal, api.Target) error

func pauseCommand() *cli.Command {
	return changeCommand("pause", "paused", "freeze sandboxes' processes until resume", (*api.Service).Pause)
}

func resumeCommand() *cli.Command {
	return changeCommand("resume", "resumed", "let paused sandboxes run again", (*api.Service).Resume)
}

// changeCommand makes the change to each named sandbox, and reports it with the word done.
func changeCommand(verb, done, usage string, change stateChange) *cli.Command {
	action := func(c *cli.Context) error {
		if !c.Args().Present() {
			return exit.Usagef("%s needs a NAME; `nativesandbox ls` lists them", verb)
		}
		service, err := openService(c)
		if err != nil {
			return err
		}
		return forEachName(c, c.Args().Slice(), done, func(name string) error {
			return change(service, c.Context, operator, api.Named(name))
		})
	}
	return &cli.Command{
		Name:      verb,
		Usage:     usage,
		ArgsUsage: "NAME...",
		Flags:     []cli.Flag{flagset.JSON()},
		Action:    action,
	}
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
	service, err := openService(c)
	if err != nil {
		return err
	}
	if c.Bool("all") {
		return removeAll(c, service)
	}
	return forEachName(c, c.Args().Slice(), "removed", func(name string) error {
		return service.Remove(c.Context, operator, api.Named(name))
	})
}

func removeAll(c *cli.Context, service *api.Service) error {
	infos, err := service.List(c.Context, operator, api.NoValues)
	if err != nil {
		return err
	}
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	removals := startRemovals(c.Context, service, names)
	err = forEachName(c, names, "removed", func(name string) error {
		err := <-removals[name]
		if errors.Is(err, sandbox.ErrNotFound) {
			return nil // another caller removed it after the listing
		}
		return err
	})
	if err != nil {
		return err
	}
	_, err = service.Sweep(c.Context, operator) // what interrupted calls left is in no list
	return err
}

// startRemovals runs several at once, because each spends most of its time waiting for the kernel.
func startRemovals(ctx context.Context, service *api.Service, names []string) map[string]chan error {
	const atOnce = 8
	outcomes := map[string]chan error{}
	waiting := make(chan string, len(names))
	for _, name := range names {
		outcomes[name] = make(chan error, 1)
		waiting <- name
	}
	close(waiting)
	for range min(atOnce, len(names)) {
		go func() {
			for name := range waiting {
				outcomes[name] <- service.Remove(ctx, operator, api.Named(name))
			}
		}()
	}
	return outcomes
}

func runSweep(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	report, err := service.Sweep(c.Context, operator)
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
