package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func jsCommand() *cli.Command {
	own := []cli.Flag{
		&cli.StringFlag{
			Name:        "sandbox",
			Usage:       "run in the sandbox `NAME`, under its limits too",
			DefaultText: "a throwaway one",
		},
		&cli.StringFlag{
			Name:        "source-root",
			Usage:       "allow imports from beneath `DIR`",
			DefaultText: "the nearest folder with a package.json, or FILE's",
			TakesFile:   true,
		},
		flagset.Env(),
		flagset.JSON(),
	}
	return &cli.Command{
		Name:      "js",
		Usage:     "run a JavaScript or TypeScript module in a locked-down isolate",
		ArgsUsage: "FILE [ARG...]",
		Description: "Flags go before FILE; a FILE of - is read from standard input. " +
			"The module sees a virtual file system.\n" +
			"It exits with 0, or what process.exit is given; " +
			"1 after an uncaught exception or an error in the source;\n" +
			"124 at a time limit; 137 at the heap or memory limit; and 125 if nativesandbox itself fails.",
		Flags:  slices.Concat(own, flagset.Limits(), flagset.Egress()),
		Action: runJS,
	}
}

func readScript(c *cli.Context) (sandbox.Script, error) {
	file := c.Args().First()
	if file == "" {
		return sandbox.Script{}, exit.Usagef("no module to run; write `%s %s`", c.Command.HelpName, c.Command.ArgsUsage)
	}
	script, err := flagset.ReadScriptLimits(c)
	if err != nil {
		return script, err
	}
	script.Args = c.Args().Tail()
	script.SourceRoot = c.String("source-root")
	if file == "-" {
		script.Code, err = readModuleFromStdin()
	} else {
		script.File = file
	}
	if err != nil {
		return script, err
	}
	script.Env, err = flagset.ReadEnv(c)
	return script, err
}

func readModuleFromStdin() (string, error) {
	code, err := io.ReadAll(io.LimitReader(os.Stdin, bundle.MaxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(code) > bundle.MaxFileBytes {
		return "", exit.Usagef("the module on standard input is over the limit of %v", units.Bytes(bundle.MaxFileBytes))
	}
	return string(bundle.DecodeText(code)), nil
}

func runJS(c *cli.Context) error {
	script, err := readScript(c)
	if err != nil {
		return err
	}
	var stdout, stderr cappedBuffer
	script.Stdout, script.Stderr = outputsFor(c, &stdout, &stderr)
	service, err := openService(c)
	if err != nil {
		return err
	}
	signals := relaySignals(c.Context)
	var ending api.Ending
	if c.IsSet("sandbox") {
		ending, err = service.RunJS(signals.ctx, operator, api.Named(c.String("sandbox")), script)
	} else {
		ending, err = service.RunJSAlone(signals.ctx, operator, script)
	}
	if err != nil {
		return signals.explain(err)
	}
	status, signalled := errors.AsType[exit.Status](context.Cause(signals.ctx))
	if signalled && ending.Reason == sandbox.ReasonCancelled {
		ending.ExitCode = int(status)
	}
	if ending.Message != "" {
		printer.Notef("%s: %s", ending.Reason, ending.Message)
	}
	if c.Bool("json") {
		if err := printEnding(ending, &stdout, &stderr); err != nil {
			return err
		}
	}
	return exit.Status(ending.ExitCode)
}
