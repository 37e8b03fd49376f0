// Command nativesandbox runs untrusted commands and JavaScript under limits
// that the kernel enforces. Each command has a file of its own, which holds
// its flags and its printing and calls register from init.
package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/urfave/cli/v2"
)

var (
	commands []*cli.Command
	// programCommands run a user's program: see registerProgram.
	programCommands = map[*cli.Command]bool{}
	// appHooks adjust the app before it runs, for files that add more than a command.
	appHooks []func(*cli.App)
	// onOtherCommand runs first if the line names none of this build's commands: see lean.go.
	onOtherCommand = func() error { return nil }
)

// register adds a command whose flags may come before or after its arguments.
func register(command *cli.Command) { commands = append(commands, command) }

// registerProgram adds a command that runs a user's program. All that follows
// its first argument belongs to the program, and its own failures, wrong calls
// included, exit with 125 so that they differ from the program's.
func registerProgram(command *cli.Command) {
	register(command)
	programCommands[command] = true
}

func newApp() *cli.App {
	slices.SortFunc(commands, func(a, b *cli.Command) int { return strings.Compare(a.Name, b.Name) })
	app := &cli.App{
		Name:     "nativesandbox",
		Usage:    "run untrusted commands and JavaScript under limits that the kernel enforces",
		Commands: commands,
		Flags: []cli.Flag{&cli.StringFlag{
			Name: "root", EnvVars: []string{stateroot.Variable}, TakesFile: true,
			Usage:       "keep all state in `DIR`",
			DefaultText: "/var/lib/nativesandbox for root, else ~/.local/share/nativesandbox",
		}},
		DisableSliceFlagSeparator: true, // --env A=1,2 is one value
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              onUsageError,
		Action:                    needSubcommand,
	}
	for _, hook := range appHooks {
		hook(app)
	}
	prepare(app.Commands)
	return app
}

func prepare(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		if len(command.Subcommands) == 0 {
			command.HideHelpCommand = true // "help" is a fine name for a sandbox
		} else if command.Action == nil {
			command.Action = needSubcommand
		}
		prepare(command.Subcommands)
	}
}

// rootDir returns the checked state folder, creating it if need be.
func rootDir(c *cli.Context) (string, error) { return stateroot.Open(c.String("root")) }

// signalContext ends at the first SIGINT or SIGTERM. A second one kills the process.
func signalContext(c *cli.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// keepOnly drops the other commands, whose help urfave/cli would otherwise format at each start.
func keepOnly(app *cli.App, named *cli.Command) {
	if slices.Contains(app.Commands, named) && !named.Hidden { // complete needs them all
		app.Commands = []*cli.Command{named}
	}
}

func main() {
	app := newApp()
	args, command, err := flagsFirst(app, os.Args)
	if err == nil && command.Name == "" {
		err = onOtherCommand()
	}
	if err == nil {
		keepOnly(app, command)
		err = app.Run(args)
	}
	os.Exit(report(err, programCommands[command]))
}
