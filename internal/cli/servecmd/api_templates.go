package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

func apiTemplatesCommand() *cli.Command {
	return &cli.Command{
		Name:  "templates",
		Usage: "offer templates to every tenant, while the server runs",
		Subcommands: []*cli.Command{
			{
				Name:      "add",
				Usage:     "offer an image or a snapshot, with limits, as a template",
				ArgsUsage: "NAME",
				Description: "It replaces any of that name, `base` included. " +
					"Every tenant can read its files and variables.\n\n" +
					"   nativesandbox api templates add python --image python:3.13 --memory 1GiB",
				Flags:  templateFlags(),
				Action: addTemplate,
			},
			addInterpreterCommand(),
			{Name: "ls", Usage: "list them", Flags: []cli.Flag{flagset.JSON()}, Action: listTemplates},
			{Name: "rm", Usage: "withdraw one; its sandboxes run on", ArgsUsage: "NAME", Action: removeTemplate},
		},
	}
}

func templateFlags() []cli.Flag {
	ofSpec := []string{"image", "from", "memory", "cpus", "pids", "disk", "env"}
	isOther := func(flag cli.Flag) bool { return !slices.Contains(ofSpec, flag.Names()[0]) }
	flags := slices.DeleteFunc(flagset.Spec(), isOther)
	return append(flags,
		&cli.StringFlag{Name: "user", Value: templates.DefaultUser, Usage: "run commands as `NAME`, unless they say"},
		&cli.StringFlag{Name: "workdir", Usage: "start them in `DIR`", DefaultText: "the user's home"},
		&cli.StringFlag{Name: "start-cmd", Usage: "start `COMMAND` in each new sandbox"},
		&cli.StringFlag{Name: "ready-cmd", Usage: "give a sandbox to its client once `COMMAND` succeeds"},
	)
}

func readRecipe(c *cli.Context) (templates.Recipe, error) {
	spec, err := flagset.ReadSpec(c)
	if err != nil {
		return templates.Recipe{}, err
	}
	recipe := templates.Recipe{
		Image: spec.Image, Snapshot: spec.From, Env: spec.Env,
		Memory: spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids, Disk: spec.Disk,
		User: c.String("user"), Dir: c.String("workdir"),
		StartCommand: c.String("start-cmd"), ReadyCommand: c.String("ready-cmd"),
	}
	if recipe.Dir != "" && !path.IsAbs(recipe.Dir) {
		return recipe, exit.Usagef("--workdir must start with /")
	}
	if err := cmp.Or(templates.CheckUser(recipe.User), api.CheckTenantPids(recipe.Pids)); err != nil {
		return recipe, exit.AsUsage(err)
	}
	return recipe, nil
}

func addTemplate(c *cli.Context) error {
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	name, tag, err := templates.SplitName(c.Args().First())
	if err != nil || tag != "" {
		return exit.AsUsage(cmp.Or(err, errors.New("a template that the operator offers has no tag")))
	}
	recipe, err := readRecipe(c)
	if err != nil {
		return err
	}
	service, err := api.Open(sandbox.Options{Root: c.String("root"), Progress: os.Stderr})
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	if err := tryRecipe(ctx, service, &recipe); err != nil {
		return err
	}
	return templates.OffersIn(dir).Add(name, recipe)
}

// tryRecipe makes a sandbox of it, so that the operator, not a tenant, waits for the pull and meets any error.
func tryRecipe(ctx context.Context, service *api.Service, recipe *templates.Recipe) (err error) {
	operator := api.Operator()
	spec := recipe.Spec("")
	spec.Network = sandbox.NetworkNone
	target, err := service.Temporary(ctx, operator, spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Remove(context.WithoutCancel(ctx), operator, target)) }()
	info, err := service.Inspect(ctx, operator, target, api.NoValues)
	if err != nil {
		return err
	}
	if recipe.Snapshot == "" {
		recipe.Image = info.Image
	}
	// A path would be read again for each sandbox, and its name is none of a tenant's business.
	if strings.HasPrefix(recipe.Image, "oci:") || strings.HasPrefix(recipe.Image, "docker-archive:") {
		recipe.Image = info.ImageDigest
	}
	if err := service.Prepare(ctx, operator, target, recipe.Preparation()); err != nil {
		return err
	}
	ending, err := service.Exec(ctx, operator, target, templates.AsRoot(":"))
	if err == nil && ending.ExitCode != 0 {
		return api.Errorf(sandbox.ErrInvalid, "the template cannot run /bin/sh; choose an image that has a shell")
	}
	return err
}

func listTemplates(c *cli.Context) error {
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	offers, err := templates.OffersIn(dir).All()
	if err != nil {
		return err
	}
	var rows [][]string
	for i, offer := range offers {
		recipe := offer.Recipe.WithDefaultLimits()
		recipe.Env = nil // values are often secrets
		offers[i].Recipe = recipe
		rows = append(rows, []string{offer.Name, recipe.Image, recipe.Snapshot, recipe.Memory.String(),
			fmt.Sprint(recipe.CPUs), shownCeiling(recipe.Disk)})
	}
	if c.Bool("json") {
		return printer.JSON(offers)
	}
	return printer.Table(os.Stdout, []string{"NAME", "IMAGE", "SNAPSHOT", "MEMORY", "CPUS", "DISK"}, rows)
}

func removeTemplate(c *cli.Context) error {
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	return templates.OffersIn(dir).Remove(strings.ToLower(c.Args().First()))
}
