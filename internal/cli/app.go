// Package cli is the command line: how a line is read, and the commands that work on sandboxes and images.
// The quick program links all of it, so whatever needs a server, database, registry or MCP library goes in servecmd.
package cli

import (
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/internal/host/version"
	"github.com/urfave/cli/v2"
)

// App is a list of commands that can run a command line.
type App struct {
	*cli.App
	programCommands []*cli.Command
	// waitingCommands exit with the status of a program that another command started.
	waitingCommands []*cli.Command
}

// NewApp returns the commands that both programs have.
func NewApp() *App {
	cli.FlagStringer = flagLine
	cli.VersionPrinter = printVersion
	app := &App{
		programCommands: []*cli.Command{execCommand(), runCommand(), jsCommand()},
		waitingCommands: []*cli.Command{waitCommand(), attachCommand()},
	}
	app.App = &cli.App{
		Name:        "nativesandbox",
		Usage:       "run untrusted commands and JavaScript under limits that the kernel enforces",
		Description: firstSteps,
		Version:     version.String(),
		Flags: []cli.Flag{&cli.StringFlag{
			Name:        "root",
			EnvVars:     []string{stateroot.Variable},
			TakesFile:   true,
			Usage:       "keep all state in `DIR`",
			DefaultText: "/var/lib/nativesandbox for root, else ~/.local/share/nativesandbox",
		}},
		DisableSliceFlagSeparator: true, // --env A=1,2 is one value
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              onUsageError,
		Action:                    needSubcommand,
	}
	app.Add(app.programCommands...)
	app.Add(app.waitingCommands...)
	app.Add(
		createCommand(), updateCommand(), cpCommand(),
		lsCommand(), inspectCommand(), statsCommand(),
		stopCommand(), pauseCommand(), resumeCommand(), rmCommand(), sweepCommand(),
		psCommand(), logsCommand(), killCommand(),
		pullCommand(), imagesCommand(), snapshotCommand(), forkCommand(),
		doctorCommand(), rpcCommand(),
	)
	return app
}

// Add adds commands whose flags may come before or after their arguments.
func (app *App) Add(commands ...*cli.Command) {
	prepare(commands)
	app.Commands = append(app.Commands, commands...)
	slices.SortFunc(app.Commands, func(a, b *cli.Command) int { return strings.Compare(a.Name, b.Name) })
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

// RunsProgram says whether a command runs a user's program. All that follows the first argument of such a
// command belongs to the program. Its own failures exit with 125, so that they differ from the program's.
func (app *App) RunsProgram(command *cli.Command) bool {
	return slices.Contains(app.programCommands, command)
}

// Main runs a command line, and returns the status to exit with.
// If the line names none of the app's commands and otherwise is not nil, that gets the line instead.
func (app *App) Main(line []string, otherwise func(line []string) error) int {
	ordered, command, err := flagsFirst(app, line)
	switch {
	case err != nil:
	case command.Name == "" && otherwise != nil:
		err = otherwise(line)
	default:
		app.keepOnly(command)
		err = app.Run(ordered)
	}
	return exit.Report(err, app.RunsProgram(command) || slices.Contains(app.waitingCommands, command))
}

// keepOnly drops the other commands, whose help urfave/cli would otherwise format at each start.
func (app *App) keepOnly(named *cli.Command) {
	if slices.Contains(app.Commands, named) && !named.Hidden { // complete needs them all
		app.Commands = []*cli.Command{named}
	}
}
