package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "show a sandbox's state and settings",
		ArgsUsage: "NAME",
		Flags:     []cli.Flag{flagset.Switch("show-env", "show the variables' values too"), flagset.JSON()},
		Action:    runInspect,
	}
}

func runInspect(c *cli.Context) error {
	name, err := oneName(c)
	if err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	reveal := api.NoValues
	if c.Bool("show-env") {
		reveal = api.AllValues
	}
	info, err := service.Inspect(c.Context, operator, api.Named(name), reveal)
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(info)
	}
	return printer.Table(os.Stdout, nil, inspectRows(info))
}

func inspectRows(info sandbox.Info) (rows [][]string) {
	add := func(label string, value any) { rows = append(rows, []string{label, fmt.Sprint(value)}) }
	addIf := func(present bool, label string, value any) {
		if present {
			add(label, value)
		}
	}
	add("name", info.Name)
	add("id", info.ID)
	add("state", info.State)
	add("created", info.CreatedAt.Local().Format(time.RFC3339))
	add("limits", describeLimits(info.Limits))
	add("shm size", units.Bytes(info.Limits.ShmBytes))
	add("image", info.Image)
	add("workspace", info.Workspace)
	addIf(info.ImageDigest != info.Image, "image digest", info.ImageDigest)
	addIf(info.Address != "", "address", info.Address)
	addIf(info.AgentPID != 0, "agent pid", info.AgentPID)
	addIf(info.ReadOnly, "read-only", "yes")
	addIf(info.Temporary, "throwaway", "yes")
	addIf(info.IdleTimeoutMs > 0, "idle timeout", milliseconds(info.IdleTimeoutMs))
	addIf(info.MaxLifetimeMs > 0, "max lifetime", milliseconds(info.MaxLifetimeMs))
	for _, prefix := range info.AllowPrivateNet {
		add("private range", prefix)
	}
	for _, name := range info.CapDrop {
		add("dropped capability", name)
	}
	rows = append(rows, reachRows(info)...)
	for _, name := range info.CapAdd {
		add("capability", name)
	}
	for _, mount := range info.Mounts {
		text := mount.Source + ":" + mount.Target
		if mount.ReadOnly {
			text += ":ro"
		}
		add("mount", text)
	}
	for _, key := range slices.Sorted(maps.Keys(info.Labels)) {
		add("label", key+"="+info.Labels[key])
	}
	for _, variable := range info.Env {
		add("env", variable)
	}
	return rows
}
