package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func jsCommand() *cli.Command {
	return &cli.Command{
		Name:      "js",
		Usage:     "run a JavaScript or TypeScript module in a locked-down isolate",
		ArgsUsage: "FILE [ARG...]",
		Description: "Flags go before FILE; a FILE of - is read from standard input. The module sees a virtual file system.\n" +
			"It exits with 0, or what process.exit is given; 1 after an uncaught exception or an error in the source;\n" +
			"124 at a time limit; 137 at the heap or memory limit; and 125 if nativesandbox itself fails.",
		Flags: append(append([]cli.Flag{
			&cli.StringFlag{Name: "sandbox", Usage: "run in the sandbox `NAME`, under its limits too", DefaultText: "a throwaway one"},
			&cli.StringFlag{Name: "source-root", TakesFile: true, Usage: "allow imports from beneath `DIR`", DefaultText: "the nearest folder with a package.json, or FILE's"},
			flagset.Env(), flagset.JSON(),
		}, flagset.Limits()...), flagset.Egress()...),
		Action: runJS,
	}
}

func readScript(c *cli.Context) (script sandbox.Script, err error) {
	if c.Args().First() == "" {
		return script, exit.Usagef("no module to run; write `%s %s`", c.Command.HelpName, c.Command.ArgsUsage)
	}
	if script, err = flagset.ReadScriptLimits(c); err != nil {
		return script, err
	}
	script.File, script.Args, script.SourceRoot = c.Args().First(), c.Args().Tail(), c.String("source-root")
	if script.File == "-" {
		code, err := io.ReadAll(io.LimitReader(os.Stdin, bundle.MaxFileBytes+1))
		if err != nil {
			return script, err
		}
		if len(code) > bundle.MaxFileBytes {
			return script, exit.Usagef("the module on standard input is over the limit of %v", units.Bytes(bundle.MaxFileBytes))
		}
		script.File, script.Code = "", string(bundle.DecodeText(code))
	}
	script.Env, err = flagset.ReadEnv(c)
	return script, err
}

func runJS(c *cli.Context) error {
	script, err := readScript(c)
	if err != nil {
		return err
	}
	var stdout, stderr cappedBuffer
	script.Stdout, script.Stderr = outputsFor(c, &stdout, &stderr)
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	signals := relaySignals(c.Context)
	var result sandbox.ScriptResult
	if c.IsSet("sandbox") {
		err = onCurrentBuild(signals.ctx, m, c.String("sandbox"), func(sb *sandbox.Sandbox) (err error) {
			result, err = sb.RunJS(signals.ctx, script)
			return err
		})
	} else {
		result, err = m.RunJS(signals.ctx, script)
	}
	if err != nil {
		return signals.explain(err)
	}
	if status, ok := errors.AsType[exit.Status](context.Cause(signals.ctx)); ok && result.Reason == sandbox.ReasonCancelled {
		result.ExitCode = int(status)
	}
	if result.Message != "" {
		printer.Notef("%s: %s", result.Reason, result.Message)
	}
	if c.Bool("json") {
		if err := printResult(result.Result, &stdout, &stderr); err != nil {
			return err
		}
	}
	return exit.Status(result.ExitCode)
}
