package servecmd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/edge/adminclient"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func functionsCommand() *cli.Command {
	return &cli.Command{
		Name:  "functions",
		Usage: "list, watch, roll back and remove the functions of a running gateway",
		Subcommands: []*cli.Command{
			{
				Name:    "ls",
				Aliases: []string{"list"},
				Usage:   "list the functions",
				Flags:   adminFlags(),
				Action:  listFunctions,
			},
			{
				Name:      "logs",
				Usage:     "print the latest of a function's log",
				ArgsUsage: "NAME",
				Flags:     adminFlags(flagset.Switch("follow", "go on until it is interrupted", "f")),
				Action:    onFunction(0, printFunctionLogs),
			},
			{
				Name:      "versions",
				Usage:     "list the versions of a function that are kept",
				ArgsUsage: "NAME",
				Flags:     adminFlags(),
				Action:    onFunction(0, listVersions),
			},
			{
				Name:        "rollback",
				Usage:       "serve an earlier version of a function again",
				ArgsUsage:   "NAME [VERSION]",
				Description: "With no VERSION, it goes back to the one that the serving version replaced.",
				Flags:       adminFlags(),
				Action:      onFunction(1, rollBack),
			},
			{
				Name:      "rm",
				Aliases:   []string{"remove"},
				Usage:     "remove functions, with their versions and secrets",
				ArgsUsage: "NAME…",
				Flags:     adminFlags(),
				Action:    onFunction(math.MaxInt, removeFunctions),
			},
		},
	}
}

func listFunctions(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	client, err := findGateway(c)
	if err != nil {
		return err
	}
	infos, err := client.Functions(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(infos)
	}
	if len(infos) == 0 {
		printer.Notef("no functions; `nativesandbox deploy PATH` adds one")
		return nil
	}
	var rows [][]string
	for _, info := range infos {
		if info.Status == "error" && info.LastError != nil {
			printer.Notef("%s: %s", info.Name, *info.LastError)
		}
		rows = append(rows, []string{
			info.Name,
			info.Status,
			versionOf(info),
			strconv.Itoa(info.Pool.Current),
			fmt.Sprint(info.Metrics.Requests),
			fmt.Sprint(info.Metrics.Errors),
			localTime(info.UpdatedAt),
		})
	}
	header := []string{"NAME", "STATUS", "VERSION", "ISOLATES", "REQUESTS", "ERRORS", "UPDATED"}
	return printer.Table(os.Stdout, header, rows)
}

func versionOf(info admin.FunctionInfo) string {
	if info.Version == nil {
		return "-"
	}
	return strconv.Itoa(*info.Version)
}

func listVersions(c *cli.Context, client *adminclient.Client, name string) error {
	versions, err := client.Versions(c.Context, name)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(versions)
	}
	if len(versions) == 0 {
		printer.Notef("%s has no stored version; `nativesandbox deploy PATH` adds one", name)
		return nil
	}
	var rows [][]string
	for _, v := range versions {
		serving := ""
		if v.Serving {
			serving = "serving"
		}
		size := units.Bytes(int64(v.Bytes)).Rounded()
		digest := fmt.Sprintf("%.12s", v.SHA256)
		rows = append(rows, []string{strconv.Itoa(v.Version), localTime(v.DeployedAt), size, digest, serving})
	}
	return printer.Table(os.Stdout, []string{"VERSION", "DEPLOYED", "SIZE", "SHA256", "STATE"}, rows)
}

func rollBack(c *cli.Context, client *adminclient.Client, name string) (err error) {
	number := 0
	if c.NArg() > 1 {
		number, err = strconv.Atoi(strings.TrimPrefix(c.Args().Get(1), "v"))
		if err != nil || number < 1 {
			return exit.Usagef("VERSION is a number from `nativesandbox functions versions %s`", name)
		}
	}
	info, err := client.Rollback(c.Context, name, number)
	if err != nil {
		return fmt.Errorf("cannot roll back %s: %w", name, err)
	}
	return report(c, info, "rolled %s back to version %s", name, versionOf(info))
}

func removeFunctions(c *cli.Context, client *adminclient.Client, _ string) error {
	return removeEach(c, c.Args().Slice(), func(name string) error {
		return explainMissing(client.Remove(c.Context, name), name)
	})
}

// removeEach goes on past a failure, and prints the names that are gone.
func removeEach(c *cli.Context, names []string, remove func(name string) error) error {
	removed := []string{}
	var failures []error
	for _, name := range names {
		if err := remove(name); err != nil {
			failures = append(failures, err)
			continue
		}
		removed = append(removed, name)
	}
	if len(removed) > 0 || c.Bool("json") {
		result := map[string][]string{"removed": removed}
		failures = append(failures, report(c, result, "removed %s", strings.Join(removed, ", ")))
	}
	return errors.Join(failures...)
}
