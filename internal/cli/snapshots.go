package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshot",
		Usage: "save a sandbox's files, to start others from them or to go back",
		Subcommands: []*cli.Command{
			{
				Name:      "create",
				Usage:     "save all files of a sandbox at one instant",
				ArgsUsage: "NAME SNAPSHOT",
				Description: "A running sandbox is paused while its changes are copied. Mounts and variables are " +
					"not saved.\nThen start from the files with `nativesandbox create NEW --from SNAPSHOT`.",
				Flags: []cli.Flag{
					flagset.Label(),
					flagset.Switch("replace", "take the name of another snapshot, and remove that one"),
					flagset.JSON(),
				},
				Action: runSnapshotCreate,
			},
			{
				Name:  "ls",
				Usage: "list the snapshots, newest first",
				Flags: []cli.Flag{
					&cli.StringSliceFlag{
						Name:      "filter",
						KeepSpace: true,
						Usage:     "list only those that match `label=KEY[=VALUE]` or name=PART; may be repeated",
					},
					flagset.JSON(),
				},
				Action: runSnapshotLs,
			},
			{
				Name:        "restore",
				Usage:       "put a sandbox's files back to a snapshot, and discard those that it has",
				ArgsUsage:   "NAME SNAPSHOT",
				Description: "Its processes end, and its settings stay.",
				Flags:       []cli.Flag{flagset.JSON()},
				Action:      runSnapshotRestore,
			},
			snapshotPushCommand(),
			snapshotPullCommand(),
			{
				Name:      "rm",
				Usage:     "remove snapshots; what was made from them keeps its files",
				ArgsUsage: "SNAPSHOT...",
				Flags:     []cli.Flag{flagset.JSON()},
				Action:    runSnapshotRm,
			},
		},
	}
}

func forkCommand() *cli.Command {
	choosesFiles := func(flag cli.Flag) bool {
		return slices.Contains([]string{"image", "runtime", "from"}, flag.Names()[0])
	}
	return &cli.Command{
		Name:      "fork",
		Usage:     "make a sandbox with the files that another has at this instant",
		ArgsUsage: "NAME NEW",
		Description: "NEW has NAME's limits, variables, read-only mounts and egress policy in place of the defaults\n" +
			"below. It has none of its processes, ports, writable mounts, bound secrets or labels.",
		Flags: append(slices.DeleteFunc(flagset.Spec(), choosesFiles),
			flagset.Switch("replace", "discard a sandbox that is named NEW, with its files"),
			flagset.JSON(),
		),
		Action: runFork,
	}
}

// openForPair is openService for a command that takes a sandbox's name and one more.
func openForPair(c *cli.Context) (service *api.Service, first api.Target, second string, err error) {
	if c.NArg() != 2 {
		return nil, first, "", exit.Usagef("%s takes %s; see `%[1]s --help`", c.Command.HelpName, c.Command.ArgsUsage)
	}
	service, err = openService(c)
	return service, api.Named(c.Args().Get(0)), c.Args().Get(1), err
}

func runSnapshotCreate(c *cli.Context) error {
	service, target, name, err := openForPair(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	options := sandbox.SnapshotOptions{Labels: flagset.ReadLabels(c), Replace: c.Bool("replace")}
	saved, err := service.Snapshot(ctx, operator, target, name, options)
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(saved)
	}
	size, added := units.Bytes(saved.SizeBytes).Rounded(), units.Bytes(saved.AddedBytes).Rounded()
	_, err = fmt.Printf("saved %s as %s: %s, of which %s is new\n", saved.Sandbox, saved.Name, size, added)
	return err
}

func runSnapshotLs(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	passes, err := parseFilters(c.StringSlice("filter"))
	if err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	snapshots, err := service.Snapshots(c.Context, operator)
	if err != nil {
		return err
	}
	snapshots = slices.DeleteFunc(snapshots, func(snapshot sandbox.SnapshotInfo) bool {
		return !passes(sandbox.Info{Name: snapshot.Name, Labels: snapshot.Labels})
	})
	if c.Bool("json") {
		return printer.JSON(snapshots)
	}
	if len(snapshots) == 0 {
		printer.Notef("no snapshots; `nativesandbox snapshot create NAME SNAPSHOT` saves one")
		return nil
	}
	var rows [][]string
	for _, snapshot := range snapshots {
		age := roughAge(time.Since(snapshot.CreatedAt))
		if snapshot.Problem != "" {
			printer.Notef("%s", snapshot.Problem)
			age = "-"
		}
		rows = append(rows, []string{
			snapshot.Name, cmp.Or(snapshot.Sandbox, "-"), cmp.Or(snapshot.Image, "-"),
			units.Bytes(snapshot.SizeBytes).Rounded(), units.Bytes(snapshot.AddedBytes).Rounded(), age,
		})
	}
	return printer.Table(os.Stdout, []string{"SNAPSHOT", "SANDBOX", "IMAGE", "SIZE", "ADDED", "AGE"}, rows)
}

func runSnapshotRestore(c *cli.Context) error {
	service, target, name, err := openForPair(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	restored, err := service.Restore(ctx, operator, target, name)
	if err != nil {
		return asUsage(err)
	}
	return printCreated(c, restored)
}

func runSnapshotRm(c *cli.Context) error {
	if !c.Args().Present() {
		return exit.Usagef("snapshot rm needs a SNAPSHOT; `nativesandbox snapshot ls` lists them")
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	return forEachName(c, c.Args().Slice(), "removed", func(name string) error {
		return service.RemoveSnapshot(c.Context, operator, name)
	})
}

func runFork(c *cli.Context) error {
	spec, err := flagset.ReadSpec(c)
	if err != nil {
		return err
	}
	service, parent, name, err := openForPair(c)
	if err != nil {
		return err
	}
	spec.Name = name
	spec.Replace = c.Bool("replace")
	spec.AddEnv, spec.Env = spec.Env, nil // it keeps its parent's
	ctx, stop := exit.SignalContext(c)
	defer stop()
	fork, err := service.Fork(ctx, operator, parent, spec)
	if err != nil {
		return asUsage(err)
	}
	return printCreated(c, fork)
}
