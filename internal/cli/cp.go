package cli

import (
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

func cpCommand() *cli.Command {
	return &cli.Command{
		Name:      "cp",
		Usage:     "copy a file or a tree into or out of a sandbox",
		ArgsUsage: "SRC DST",
		Description: "Write one side as NAME:PATH, where a relative PATH is beneath /workspace:\n\n" +
			"   nativesandbox cp ./project job:        makes /workspace/project\n" +
			"   nativesandbox cp ./project/. job:      copies what project holds into /workspace\n" +
			"   nativesandbox cp job:out/report.txt .\n\n" +
			"Start a host path that holds a colon with ./ or /.",
		Flags: []cli.Flag{
			flagset.Switch("archive", "keep the user and group ids of each file", "a"),
			flagset.JSON(),
		},
		Action: runCp,
	}
}

// splitSide returns no name for a path on the host.
func splitSide(side string) (name, path string) {
	name, path, found := strings.Cut(side, ":")
	if !found || name == "" || strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
		return "", side
	}
	return name, path
}

func runCp(c *cli.Context) error {
	if c.NArg() != 2 {
		return exit.Usagef("cp takes one SRC and one DST, not %d arguments; see `nativesandbox cp --help`", c.NArg())
	}
	from, source := splitSide(c.Args().Get(0))
	to, target := splitSide(c.Args().Get(1))
	switch {
	case (from == "") == (to == ""):
		return exit.Usagef("exactly one side must be NAME:PATH, as in `nativesandbox cp ./data job:`; " +
			"start a host path that holds a colon with ./")
	case c.Args().Get(0) == "-" || c.Args().Get(1) == "-":
		return exit.Usagef("cp does not stream; use `nativesandbox exec -i NAME tar x`, or `exec NAME cat PATH`")
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	var options []sandbox.CopyOption
	if c.Bool("archive") {
		options = append(options, sandbox.KeepOwners)
	}
	var copied api.Copied
	if to != "" {
		copied, err = service.CopyIn(ctx, operator, api.Named(to), source, target, options...)
	} else {
		copied, err = service.CopyOut(ctx, operator, api.Named(from), source, target, options...)
	}
	for _, item := range copied.Skipped {
		printer.Notef("skipped %s: %s", printer.Escape(item.Path), printer.Escape(item.Reason))
	}
	if err == nil && c.Bool("json") {
		return printer.JSON(copied)
	}
	return asUsage(err)
}
