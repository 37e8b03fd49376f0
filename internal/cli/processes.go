package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

const processStatusHelp = "It exits with the process's status, as exec does, or 125 if nativesandbox itself fails."

func psCommand() *cli.Command {
	return &cli.Command{
		Name:      "ps",
		Usage:     "list the processes that exec -d started in a sandbox",
		ArgsUsage: "NAME",
		Flags:     []cli.Flag{flagset.JSON()},
		Action:    runPs,
	}
}

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:      "logs",
		Usage:     "print the latest output of a detached process",
		ArgsUsage: "NAME ID",
		Flags:     []cli.Flag{flagset.Switch("follow", "go on until the process ends", "f"), flagset.JSON()},
		Action:    runLogs,
	}
}

func killCommand() *cli.Command {
	return &cli.Command{
		Name:      "kill",
		Usage:     "kill a detached process and all that it started, or signal it",
		ArgsUsage: "NAME ID",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:    "signal",
				Aliases: []string{"s"},
				Usage:   "only send `SIGNAL`, such as TERM or 15, to its process group",
			},
			flagset.JSON(),
		},
		Action: runKill,
	}
}

func waitCommand() *cli.Command {
	return &cli.Command{
		Name:        "wait",
		Usage:       "wait until a detached process ends",
		ArgsUsage:   "NAME ID",
		Description: processStatusHelp,
		Flags:       []cli.Flag{flagset.JSON()},
		Action:      runWait,
	}
}

// runDetached is exec -d.
func runDetached(c *cli.Context, service *api.Service, target api.Target, command sandbox.Command) error {
	command.KeepStdin = c.Bool("interactive")
	if c.Bool("tty") {
		command.Terminal = new(terminalSize())
	}
	process, err := service.StartDetached(c.Context, operator, target, command)
	if notStarted, ok := errors.AsType[*sandbox.StartError](err); ok {
		printer.Notef("%v", err)
		return exit.Status(notStarted.ExitCode)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(map[string]string{"id": process.ID()})
	}
	_, err = fmt.Println(printer.Escape(process.ID()))
	return err
}

func runPs(c *cli.Context) error {
	if c.NArg() == 0 {
		return exit.Usagef("ps takes the NAME of a sandbox (did you mean `nativesandbox ls`?)")
	}
	name, err := oneName(c)
	if err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	infos, err := service.Processes(c.Context, operator, api.Named(name))
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(infos)
	}
	if len(infos) == 0 {
		printer.Notef("no detached processes; `nativesandbox exec -d %s CMD` starts one", name)
		return nil
	}
	var rows [][]string
	for _, info := range infos {
		state := "running"
		if info.Ending != nil {
			state = fmt.Sprintf("%s (%d)", info.Ending.Reason, info.Ending.ExitCode)
		}
		age := roughAge(time.Since(info.StartedAt))
		rows = append(rows, []string{info.ID, strconv.Itoa(info.PID), state, age, strings.Join(info.Args, " ")})
	}
	return printer.Table(os.Stdout, []string{"ID", "PID", "STATE", "AGE", "COMMAND"}, rows)
}

// findProcess reads the arguments NAME and ID.
func findProcess(c *cli.Context) (*api.Detached, error) {
	if c.NArg() != 2 {
		hint := "`nativesandbox ps NAME` lists the ids"
		if c.Command.Name == "kill" {
			hint += ", and `nativesandbox stop NAME` ends a whole sandbox"
		}
		return nil, exit.Usagef("%s takes a sandbox's NAME and a process's ID; %s", c.Command.Name, hint)
	}
	service, err := openService(c)
	if err != nil {
		return nil, err
	}
	process, err := service.Detached(c.Context, operator, api.Named(c.Args().Get(0)), c.Args().Get(1))
	return process, asUsage(err)
}

func runLogs(c *cli.Context) error {
	process, err := findProcess(c)
	if err != nil {
		return err
	}
	var stdout, stderr cappedBuffer
	options := sandbox.LogOptions{Follow: c.Bool("follow"), OnDropped: noteDropped}
	options.Stdout, options.Stderr = outputsFor(c, &stdout, &stderr)
	read, err := process.Logs(c.Context, options)
	if err != nil || !c.Bool("json") {
		return err
	}
	fields, err := printer.FieldsOf(read)
	if err != nil {
		return err
	}
	return printer.Object(os.Stdout, slices.Concat(capturedFields(&stdout, &stderr), fields))
}

func noteDropped(bytes int64) {
	printer.Notef("%s of output was dropped here, since only the latest is kept", units.Bytes(bytes).Rounded())
}

func runKill(c *cli.Context) error {
	process, err := findProcess(c)
	if err != nil {
		return err
	}
	if err := process.KillOrSignal(c.Context, c.String("signal")); err != nil {
		return asUsage(err)
	}
	if !c.Bool("json") {
		return nil
	}
	info, err := process.Info(c.Context)
	if err != nil {
		return err
	}
	return printer.JSON(info)
}

func runWait(c *cli.Context) error {
	process, err := findProcess(c)
	if err != nil {
		return err
	}
	ending, err := process.Wait(c.Context)
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		explainDetachedEnding(process, ending)
	} else if err := printer.JSON(ending); err != nil {
		return err
	}
	return exit.Status(ending.ExitCode)
}

func explainDetachedEnding(process *api.Detached, ending api.Ending) {
	ranFor := milliseconds(ending.DurationMs).Round(100 * time.Millisecond)
	explainEnding(process.Sandbox, ranFor, ending)
}
