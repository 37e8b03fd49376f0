package cli

import (
	"context"
	"fmt"
	"time"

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
		Description: "Asking for more, or for another setting, rebuilds the sandbox: its processes end, and its files\n" +
			"stay. An omitted limit or setting keeps what the sandbox has. Then run commands in it with\n" +
			"`nativesandbox exec NAME CMD`.",
		Flags: append(flagset.Spec(),
			&cli.BoolFlag{Name: "replace", Usage: "build exactly what is asked, with an empty workspace", DisableDefaultText: true},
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
	if spec.Name, err = oneName(c); err != nil {
		return err
	}
	spec.Replace = c.Bool("replace")
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	imageBefore := imageOf(ctx, m, spec)
	sb, err := m.Create(ctx, spec)
	if err != nil {
		return asUsage(err)
	}
	action, reason := sb.Outcome()
	info := sb.Info()
	limits := info.Limits
	noteShorterLifetime(c, "idle-timeout", spec.IdleTimeout, info.IdleTimeoutMs)
	noteShorterLifetime(c, "max-lifetime", spec.MaxLifetime, info.MaxLifetimeMs)
	if action == sandbox.Rebuilt && !spec.Replace {
		kept := "all its files are kept"
		if imageBefore != "" && imageBefore != info.ImageDigest {
			kept = "/workspace is kept, and the changes to the old image are gone"
		}
		printer.Notef("rebuilt %s (%s): its processes have ended; %s", sb.Name(), reason, kept)
	}
	if c.Bool("json") {
		return printer.JSON(struct {
			Name   string         `json:"name"`
			Action sandbox.Action `json:"action"`
			Reason string         `json:"reason"`
			ID     string         `json:"id"`
			Limits sandbox.Limits `json:"limits"`
		}{sb.Name(), action, reason, sb.ID(), limits})
	}
	_, err = fmt.Printf("%s %s: %s\n", action, sb.Name(), describeLimits(limits))
	return err
}

// imageOf returns the digest of the sandbox that spec may move to another image, or nothing.
func imageOf(ctx context.Context, m *sandbox.Manager, spec sandbox.Spec) string {
	if spec.Image == "" {
		return ""
	}
	sb, err := m.Get(ctx, spec.Name)
	if err != nil {
		return ""
	}
	return sb.Info().ImageDigest
}

// noteShorterLifetime keeps a sandbox from ending by surprise before the time that was asked.
func noteShorterLifetime(c *cli.Context, flag string, asked time.Duration, inForceMs int64) {
	if c.IsSet(flag) && inForceMs > 0 && inForceMs != asked.Milliseconds() {
		printer.Notef("its shorter --%s of %v stays in force; `nativesandbox update` lengthens it", flag, time.Duration(inForceMs)*time.Millisecond)
	}
}
