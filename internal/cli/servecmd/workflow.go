package servecmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
	"github.com/urfave/cli/v2"
)

const (
	// leasePatience is how long to wait for an invocation whose last runner may have just died.
	leasePatience = 3 * time.Second
	// handOverPatience is how long to wait for a runner that may be about to suspend, and so to miss a message.
	handOverPatience = 500 * time.Millisecond
)

func workflowCommand() *cli.Command {
	return &cli.Command{
		Name:  "workflow",
		Usage: "run durable workflows, which carry on from where they stopped",
		Subcommands: []*cli.Command{
			workflowRunCommand(),
			workflowResumeCommand(),
			workflowSignalCommand(),
			workflowCancelCommand(),
			workflowScheduleCommand(),
			workflowSchemaCommand(),
			workflowListCommand(),
			workflowShowCommand(),
			workflowRemoveCommand(),
			workflowTestCommand(),
			workflowServeCommand(),
			workflowTypesCommand(),
		},
	}
}

func workflowArgs(c *cli.Context, least, most int) error {
	if c.NArg() >= least && c.NArg() <= most {
		return nil
	}
	if most == 0 {
		return exit.Usagef("`%s` takes no arguments; see its --help", c.Command.HelpName)
	}
	return exit.Usagef("use `%s %s`; see its --help", c.Command.HelpName, c.Command.ArgsUsage)
}

func storeFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "store",
		Value: "fs",
		Usage: "keep journals in `KIND`: fs, sqlite, or postgres at $DATABASE_URL",
	}
}

// openStore opens the store that --store names, in the state folder.
func openStore(ctx context.Context, c *cli.Context) (journal.Store, error) {
	root, err := flagset.StateDir(c)
	if err != nil {
		return nil, err
	}
	store, err := stores.Open(ctx, stores.Options{
		Kind: c.String("store"),
		Dir:  filepath.Join(root, "workflows"),
		URL:  os.Getenv("DATABASE_URL"),
	})
	if errors.Is(err, stores.ErrUnknownKind) {
		err = exit.AsUsage(err)
	}
	return store, err
}

// invocationID checks an id from the command line.
func invocationID(id string) (string, error) {
	if err := journal.CheckID(id); err != nil {
		return "", exit.AsUsage(err)
	}
	return id, nil
}

// withStoreHint says where else to look for an invocation that is not found.
func withStoreHint(c *cli.Context, err error) error {
	if errors.Is(err, journal.ErrNotFound) {
		const problem = "%w in the %s store; see `nativesandbox workflow ls`, and check --store"
		return fmt.Errorf(problem, err, c.String("store"))
	}
	if errors.Is(err, journal.ErrBusy) {
		return fmt.Errorf("%w; wait for it, or stop it", err)
	}
	return err
}

// runnerFlags returns a command's own flags, and those that newWorkflowRunner reads.
func runnerFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat(own, flagset.Limits(), grantFlags(), []cli.Flag{
		&cli.StringFlag{
			Name:        "source-root",
			TakesFile:   true,
			Usage:       "import only files beneath `DIR`",
			DefaultText: "the nearest folder with a package.json, else the workflow's",
		},
		// Tide's, so that a script that passes them is told why they cannot work.
		&cli.StringFlag{Name: "argon", Hidden: true},
		&cli.StringFlag{Name: "world-dir", Hidden: true},
		&cli.BoolFlag{Name: "fresh", Hidden: true},
	})
}

// workerNotes shows what a worker itself says, such as why V8 gave up.
type workerNotes struct{}

func (workerNotes) Write(text []byte) (int, error) {
	printer.Notef("worker: %s", strings.TrimSpace(string(text)))
	return len(text), nil
}

func newWorkflowRunner(c *cli.Context) (*workflow.Runner, *workflowGrants, error) {
	for _, name := range []string{"argon", "world-dir", "fresh"} {
		if c.IsSet(name) {
			const problem = "--%s is for Argon, which is out of scope for nativesandbox; leave it out"
			return nil, nil, exit.Usagef(problem, name)
		}
	}
	limits, err := flagset.ReadLimits(c)
	if err != nil {
		return nil, nil, err
	}
	grants, err := readWorkflowGrants(c)
	if err != nil {
		return nil, nil, err
	}
	// A build that cannot run JavaScript says so before anything is stored.
	if _, err := jshost.InstalledRuntime(""); err != nil {
		return nil, nil, err
	}
	manager, err := flagset.OpenManager(c)
	if err != nil {
		return nil, nil, err
	}
	return &workflow.Runner{
		StartWorker: workerpool.InSandboxes(manager, jsproto.ProfileWorkflow).ForOneRun(limits, workerNotes{}),
		Limits:      limits,
		SourceRoot:  c.String("source-root"),
		GrantOf:     grants.of,
		Sandboxes:   manager,
	}, grants, nil
}

func workflowSchemaCommand() *cli.Command {
	return &cli.Command{
		Name:      "schema",
		Usage:     "print a workflow's input schema as JSON, or null if it has none",
		ArgsUsage: "FILE",
		Flags:     runnerFlags(flagset.JSON()),
		Action: func(c *cli.Context) error {
			if err := workflowArgs(c, 1, 1); err != nil {
				return err
			}
			ctx, stop := exit.SignalContext(c)
			defer stop()
			runner, _, err := newWorkflowRunner(c)
			if err != nil {
				return err
			}
			code, err := runner.Bundle(c.Args().First())
			if err != nil {
				return err
			}
			description, err := runner.Describe(ctx, code)
			if err != nil {
				return err
			}
			return printer.JSON(description.Schema)
		},
	}
}

func workflowTypesCommand() *cli.Command {
	return &cli.Command{
		Name:  "types",
		Usage: "print the API's TypeScript declarations, to save as tide.d.ts",
		Action: func(c *cli.Context) error {
			if err := workflowArgs(c, 0, 0); err != nil {
				return err
			}
			_, err := fmt.Print(workflow.Types)
			return err
		},
	}
}
