package servecmd

import (
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/drain"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/urfave/cli/v2"
)

const drainLookInterval = 250 * time.Millisecond

func apiDrainCommand() *cli.Command {
	return &cli.Command{
		Name:  "drain",
		Usage: "have the server take no new sandboxes, until it restarts",
		Description: "Its sandboxes run on until they end. With a --registry, routers move its templates and\n" +
			"snapshots to other nodes.",
		Flags: []cli.Flag{
			&cli.DurationFlag{
				Name:        "wait",
				Usage:       "wait up to `DURATION` until none runs and all have moved, or else fail",
				DefaultText: "return at once",
			},
			&cli.BoolFlag{Name: "undo", Usage: "have it take sandboxes again"},
			flagset.JSON(),
		},
		Action: drainNode,
	}
}

func drainNode(c *cli.Context) error {
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	if c.Bool("undo") {
		return drain.End(dir)
	}
	if err := drain.Begin(dir); err != nil {
		return err
	}
	deadline := time.Now().Add(c.Duration("wait"))
	left, err := drain.Count(dir)
	for err == nil && !left.Drained && time.Now().Before(deadline) {
		time.Sleep(drainLookInterval)
		left, err = drain.Count(dir)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = printer.JSON(left)
	} else {
		const summary = "draining; left here: %d running, %d paused, %d templates and snapshots\n"
		_, err = fmt.Printf(summary, left.Running, left.Paused, left.Templates)
	}
	if err == nil && c.IsSet("wait") && !left.Drained {
		printer.Notef("the node has not drained within %v", c.Duration("wait"))
		return exit.Status(exit.Failure)
	}
	return err
}
