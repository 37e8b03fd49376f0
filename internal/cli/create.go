package cli

import (
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

func createCommand() *cli.Command {
	return &cli.Command{
		Name:      "create",
		Usage:     "make a sandbox, or reuse the one of that name if it meets or exceeds the request",
		ArgsUsage: "NAME",
		Description: "Asking for more, or for another setting, rebuilds the sandbox: " +
			"its processes end, and its files\n" +
			"stay. An omitted limit or setting keeps what the sandbox has. Then run commands in it with\n" +
			"`nativesandbox exec NAME CMD`.",
		Flags: append(flagset.Spec(),
			flagset.Switch("replace", "build exactly what is asked, with an empty workspace"),
			flagset.JSON(),
		),
		Action: runCreate,
	}
}

func runCreate(c *cli.Context) error {
	spec, err := flagset.ReadSpec(c)
	if err != nil {
		return err
	}
	spec.Name, err = oneName(c)
	if err != nil {
		return err
	}
	spec.Replace = c.Bool("replace")
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	created, err := service.Create(ctx, operator, spec)
	if err != nil {
		return asUsage(err)
	}
	noteShorterLifetime(c, "idle-timeout", spec.IdleTimeout, created.Info.IdleTimeoutMs)
	noteShorterLifetime(c, "max-lifetime", spec.MaxLifetime, created.Info.MaxLifetimeMs)
	if created.Action == sandbox.Rebuilt && !spec.Replace {
		noteRebuild(created)
	}
	return printCreated(c, created)
}

func printCreated(c *cli.Context, created api.Created) error {
	noteReach(c, created.Info)
	if c.Bool("json") {
		return printer.JSON(created)
	}
	_, err := fmt.Printf("%s %s: %s\n", created.Action, created.Name, describeLimits(created.Limits))
	return err
}

func noteRebuild(created api.Created) {
	kept := "all its files are kept"
	if created.OldFiles != "" {
		kept = "all its old files are in the snapshot " + created.OldFiles
	}
	if created.OldFiles != "" && created.Info.From == "" {
		kept = "/workspace is kept, and " + kept
	}
	printer.Notef("rebuilt %s (%s): its processes have ended; %s", created.Name, created.Reason, kept)
}

// noteShorterLifetime keeps a sandbox from ending by surprise before the time that was asked.
func noteShorterLifetime(c *cli.Context, flag string, asked time.Duration, inForceMs int64) {
	if c.IsSet(flag) && inForceMs > 0 && inForceMs != asked.Milliseconds() {
		const note = "its shorter --%s of %v stays in force; `nativesandbox update` lengthens it"
		printer.Notef(note, flag, milliseconds(inForceMs))
	}
}
