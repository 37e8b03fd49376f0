package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

const exitStatusHelp = "It exits with the command's status; 128+n after signal n; " +
	"124 after --timeout; 137 when out of\n" +
	"memory; 126 or 127 if the program cannot be run or found; and 125 if nativesandbox itself fails."

func execCommand() *cli.Command {
	detach := flagset.Switch("detach", "print the process's id and leave it running, for ps, logs and attach", "d")
	return &cli.Command{
		Name:        "exec",
		Usage:       "run a command in a sandbox",
		ArgsUsage:   "NAME CMD [ARG...]",
		Description: "Flags go before NAME. No shell is involved; for one, run sh -c '...'.\n" + exitStatusHelp,
		Flags:       append(commandFlags(), flagset.Env(), detach),
		Action:      runExec,
	}
}

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in a throwaway sandbox",
		ArgsUsage: "[--] [CMD [ARG...]]",
		Description: "The sandbox and its workspace are deleted afterwards; " +
			"`nativesandbox create` makes one that stays.\n" +
			"With no CMD, the image's ENTRYPOINT and CMD run, in its WORKDIR.\n" + exitStatusHelp,
		Flags:  append(flagset.Spec(), commandFlags()...),
		Action: runRun,
	}
}

func commandFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:        "timeout",
			Usage:       "kill the command and all that it started after `DURATION`",
			DefaultText: "never",
		},
		flagset.Switch("interactive", "pass on standard input", "i"),
		flagset.Switch("tty", "give the command a terminal", "t"),
		&cli.StringFlag{
			Name:        "workdir",
			Aliases:     []string{"w"},
			Usage:       "start in `DIR`",
			DefaultText: sandbox.Workspace,
		},
		&cli.StringFlag{
			Name:        "user",
			Aliases:     []string{"u"},
			Usage:       "run as `USER[:GROUP]`, each a name in the sandbox or a number",
			DefaultText: "the image's USER, or root",
		},
		flagset.JSON(),
	}
}

func readCommand(c *cli.Context, args []string) (command sandbox.Command, err error) {
	if len(args) == 0 && !slices.ContainsFunc([]string{"image", "runtime", "from"}, c.IsSet) {
		return command, exit.Usagef("no command to run; write `%s %s`", c.Command.HelpName, c.Command.ArgsUsage)
	}
	command = sandbox.Command{Args: args, Dir: c.String("workdir"), User: c.String("user")}
	command.Timeout, err = flagset.ReadDuration(c, "timeout")
	if err != nil {
		return command, err
	}
	command.Env, err = flagset.ReadEnv(c)
	return command, err
}

func runExec(c *cli.Context) error {
	args := c.Args().Tail()
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	} else if len(args) > 0 && flagset.LooksLikeFlag(args[0]) {
		const problem = "%q follows the sandbox's name, so it would be the program; put flags before the name"
		return exit.Usagef(problem, args[0])
	}
	command, err := readCommand(c, args)
	if err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	target := api.Named(c.Args().First())
	if c.Bool("detach") {
		return runDetached(c, service, target, command)
	}
	return runAttached(c, relaySignals(c.Context), service, target, command)
}

func runRun(c *cli.Context) error {
	spec, err := flagset.ReadSpec(c)
	if err != nil {
		return err
	}
	command, err := readCommand(c, c.Args().Slice())
	if err != nil {
		return err
	}
	spec.Env = nil // the command has it, and it need not touch the disk
	service, err := openService(c)
	if err != nil {
		return err
	}
	signals := relaySignals(c.Context)
	throwaway, err := service.Temporary(signals.ctx, operator, spec)
	if err != nil {
		return signals.explain(err)
	}
	err = runAttached(c, signals, service, throwaway, command)
	program := c.Args().First()
	if errors.Is(err, exit.Status(exit.NotFound)) && spec.Image == "" && strings.Contains(program, ":") {
		printer.Notef("if %q is an image, write `nativesandbox run --image %[1]s -- CMD`", program)
	}
	if err := service.Remove(context.Background(), operator, throwaway); err != nil {
		printer.Notef("%v", err)
	}
	return err
}

// runAttached runs a command on this process's streams, and returns its status as an error.
func runAttached(
	c *cli.Context, signals *signalRelay, service *api.Service, target api.Target, command sandbox.Command,
) error {
	var stdout, stderr cappedBuffer
	command.Stdout, command.Stderr = outputsFor(c, &stdout, &stderr)
	if c.Bool("interactive") {
		command.Stdin = os.Stdin
	}
	if c.Bool("tty") {
		command.Terminal = new(terminalSize())
	}
	process, err := service.Start(signals.ctx, operator, target, command)
	if err != nil {
		return signals.explain(err)
	}
	restore := func() {}
	if c.Bool("tty") && c.Bool("interactive") {
		restore = makeRaw()
	}
	signals.forwardTo(process, c.Bool("tty"))
	ending, err := process.Wait()
	restore()
	if err != nil && !errors.Is(err, syscall.EPIPE) { // as in a pipeline, the command then got SIGPIPE
		return err
	}
	if !c.Bool("json") {
		explainEnding(process.Sandbox, command.Timeout, ending)
	} else if err := printEnding(ending, &stdout, &stderr); err != nil {
		return err
	}
	return exit.Status(ending.ExitCode)
}

// outputsFor says where a program's output goes: with --json, into the buffers.
func outputsFor(c *cli.Context, stdout, stderr *cappedBuffer) (io.Writer, io.Writer) {
	switch {
	case c.Bool("json"):
		return stdout, stderr
	case c.Bool("tty"): // an editor or a shell needs all that a terminal can do
		return os.Stdout, os.Stderr
	case sameFile(os.Stdout, os.Stderr):
		both := printer.ForHostileOutput(os.Stdout)
		return both, both // one pipe keeps their order
	}
	return printer.ForHostileOutput(os.Stdout), printer.ForHostileOutput(os.Stderr)
}

func sameFile(a, b *os.File) bool {
	first, _ := a.Stat()
	second, _ := b.Stat()
	return os.SameFile(first, second)
}
