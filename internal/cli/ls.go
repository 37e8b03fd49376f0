package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func lsCommand() *cli.Command {
	return &cli.Command{Name: "ls", Aliases: []string{"list"}, Usage: "list the sandboxes", Flags: []cli.Flag{flagset.JSON()}, Action: runLs}
}

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "show a sandbox's state and settings",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "show-env", Usage: "show the variables' values too", DisableDefaultText: true},
			flagset.JSON(),
		},
		Action: runInspect,
	}
}

// withoutValues leaves only the names of a sandbox's variables. Their values are often secrets,
// and a listing ends up in logs and bug reports.
func withoutValues(info sandbox.Info) sandbox.Info {
	names := make([]string, len(info.Env))
	for i, variable := range info.Env {
		names[i], _, _ = strings.Cut(variable, "=")
	}
	info.Env = names
	return info
}

func runLs(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	infos, err := m.List(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		for i, info := range infos {
			infos[i] = withoutValues(info)
		}
		return printer.JSON(infos)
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
			info.Name, string(info.State), units.Bytes(info.Limits.MemoryBytes).Rounded(), fmt.Sprint(info.Limits.CPUs),
			strconv.Itoa(info.Limits.Pids), string(info.Limits.Network), info.Image, roughAge(time.Since(info.CreatedAt)),
		})
	}
	return printer.Table(os.Stdout, []string{"NAME", "STATE", "MEMORY", "CPUS", "PIDS", "NETWORK", "IMAGE", "AGE"}, rows)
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

func runInspect(c *cli.Context) error {
	name, err := oneName(c)
	if err != nil {
		return err
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	sb, err := m.Get(c.Context, name)
	if err != nil {
		return asUsage(err)
	}
	info := sb.Info()
	if !c.Bool("show-env") {
		info = withoutValues(info)
	}
	if c.Bool("json") {
		return printer.JSON(info)
	}
	rows := [][]string{
		{"name", info.Name}, {"id", info.ID}, {"state", string(info.State)}, {"created", info.CreatedAt.Local().Format(time.RFC3339)},
		{"limits", describeLimits(info.Limits)}, {"shm size", units.Bytes(info.Limits.ShmBytes).String()},
		{"image", info.Image}, {"workspace", info.Workspace},
	}
	addIf := func(present bool, label string, value any) {
		if present {
			rows = append(rows, []string{label, fmt.Sprint(value)})
		}
	}
	addIf(info.ImageDigest != info.Image, "image digest", info.ImageDigest)
	addIf(info.Address != "", "address", info.Address)
	addIf(info.AgentPID != 0, "agent pid", info.AgentPID)
	addIf(info.ReadOnly, "read-only", "yes")
	addIf(info.Temporary, "throwaway", "yes")
	addIf(info.IdleTimeoutMs > 0, "idle timeout", time.Duration(info.IdleTimeoutMs)*time.Millisecond)
	addIf(info.MaxLifetimeMs > 0, "max lifetime", time.Duration(info.MaxLifetimeMs)*time.Millisecond)
	for _, prefix := range info.AllowPrivateNet {
		addIf(true, "private range", prefix)
	}
	for _, name := range info.CapAdd {
		addIf(true, "capability", name)
	}
	for _, mount := range info.Mounts {
		addIf(!mount.ReadOnly, "mount", mount.Source+":"+mount.Target)
		addIf(mount.ReadOnly, "mount", mount.Source+":"+mount.Target+":ro")
	}
	for _, variable := range info.Env {
		addIf(true, "env", variable)
	}
	return printer.Table(os.Stdout, nil, rows)
}
