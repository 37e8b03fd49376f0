package cli

import (
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func snapshotPushCommand() *cli.Command {
	return &cli.Command{
		Name:      "push",
		Usage:     "send a snapshot to a registry, as an OCI image",
		ArgsUsage: "SNAPSHOT REF",
		Description: "On another host, `nativesandbox create NAME --image REF` runs it, and " +
			"`snapshot pull` makes it a snapshot again.",
		Flags:  []cli.Flag{flagset.JSON()},
		Action: runSnapshotPush,
	}
}

func snapshotPullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "fetch a snapshot that was pushed, with its labels",
		ArgsUsage: "REF SNAPSHOT",
		Flags: []cli.Flag{
			flagset.Label(),
			flagset.Switch("replace", "take the name of another snapshot, and remove that one"),
			flagset.JSON(),
		},
		Action: runSnapshotPull,
	}
}

func runSnapshotPush(c *cli.Context) error {
	service, _, ref, err := openForPair(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	pushed, err := service.PushSnapshot(ctx, operator, c.Args().First(), ref)
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(pushed)
	}
	_, err = fmt.Printf("pushed %s as %s: %s\n", pushed.Name, pushed.Ref, units.Bytes(pushed.SizeBytes).Rounded())
	return err
}

func runSnapshotPull(c *cli.Context) error {
	service, _, name, err := openForPair(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	options := sandbox.SnapshotOptions{Labels: flagset.ReadLabels(c), Replace: c.Bool("replace")}
	pulled, err := service.PullSnapshot(ctx, operator, c.Args().First(), name, options)
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(pulled)
	}
	size, added := units.Bytes(pulled.SizeBytes).Rounded(), units.Bytes(pulled.AddedBytes).Rounded()
	_, err = fmt.Printf("pulled %s: %s, of which %s is new\n", pulled.Name, size, added)
	return err
}
