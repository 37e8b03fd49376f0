package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func lsCommand() *cli.Command {
	return &cli.Command{
		Name:    "ls",
		Aliases: []string{"list"},
		Usage:   "list the sandboxes",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{
				Name:      "filter",
				Aliases:   []string{"f"},
				KeepSpace: true,
				Usage:     "list only those that pass each `FILTER`: label=KEY[=VALUE], name=PART or state=STATE",
			},
			flagset.JSON(),
		},
		Action: runLs,
	}
}

func runLs(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	passes, err := parseFilters(c.StringSlice("filter"))
	if err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	infos, err := service.List(c.Context, operator, api.NoValues)
	if err != nil {
		return err
	}
	infos = slices.DeleteFunc(infos, func(info sandbox.Info) bool { return !passes(info) })
	if c.Bool("json") {
		return printer.JSON(infos)
	}
	if len(infos) == 0 && c.IsSet("filter") {
		printer.Notef("no sandbox passes the filter")
		return nil
	}
	if len(infos) == 0 {
		printer.Notef("no sandboxes; `nativesandbox create NAME` makes one")
		return nil
	}
	var rows [][]string
	for _, info := range infos {
		if info.State == sandbox.StateDamaged {
			printer.Notef("%s", info.Problem)
			rows = append(rows, []string{info.Name, string(info.State), "-", "-", "-", "-", "-", "-"})
			continue
		}
		rows = append(rows, []string{
			info.Name,
			string(info.State),
			units.Bytes(info.Limits.MemoryBytes).Rounded(),
			fmt.Sprint(info.Limits.CPUs),
			strconv.Itoa(info.Limits.Pids),
			string(info.Limits.Network),
			info.Image,
			roughAge(time.Since(info.CreatedAt)),
		})
	}
	header := []string{"NAME", "STATE", "MEMORY", "CPUS", "PIDS", "NETWORK", "IMAGE", "AGE"}
	if slices.ContainsFunc(infos, func(info sandbox.Info) bool { return len(info.Ports) > 0 }) {
		header = append(header, "PORTS")
		for i, info := range infos {
			rows[i] = append(rows[i], cmp.Or(describePorts(info.Ports), "-"))
		}
	}
	return printer.Table(os.Stdout, header, rows)
}

func roughAge(age time.Duration) string {
	switch {
	case age < 2*time.Minute:
		return fmt.Sprintf("%ds", max(0, int(age.Seconds())))
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", int(age.Hours()))
	}
	return fmt.Sprintf("%dd", int(age.Hours()/24))
}
