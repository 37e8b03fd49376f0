package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/interpreter"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// interpreterMemory has room for pandas and matplotlib beside a user's data.
const interpreterMemory = 1 << 30

// pythonTrial also has matplotlib list the fonts, which each sandbox would otherwise do for its first figure.
const pythonTrial = "import pandas, matplotlib.pyplot"

func addInterpreterCommand() *cli.Command {
	ofSpec := []string{"image", "from", "memory", "cpus", "pids", "disk", "env", "allow-private-net"}
	isOther := func(flag cli.Flag) bool { return !slices.Contains(ofSpec, flag.Names()[0]) }
	flags := slices.DeleteFunc(flagset.Spec(), isOther)
	for _, flag := range flags {
		if flag.Names()[0] == "memory" {
			flag.(*cli.StringFlag).DefaultText = units.Bytes(interpreterMemory).String()
		}
	}
	return &cli.Command{
		Name:  "add-interpreter",
		Usage: "make and offer " + templates.Interpreter + ", the template of E2B's code interpreter",
		Description: "In an image it installs what is missing of ipykernel, matplotlib, pandas and Node.js.\n" +
			"With none it uses the host's. Every tenant can read the template's files and variables.\n\n" +
			"   nativesandbox api templates add-interpreter --image python:3.13-slim",
		Flags:  flags,
		Action: addInterpreter,
	}
}

func addInterpreter(c *cli.Context) error {
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	spec, err := flagset.ReadSpec(c)
	if err != nil {
		return err
	}
	if err := api.CheckTenantPids(spec.Pids); err != nil {
		return exit.AsUsage(err)
	}
	spec.Memory = cmp.Or(spec.Memory, units.Bytes(interpreterMemory))
	service, err := api.Open(sandbox.Options{Root: c.String("root"), Progress: os.Stderr})
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	if err := snapshotInterpreter(ctx, service, spec); err != nil {
		return err
	}
	recipe := templates.Recipe{Env: spec.Env, Memory: spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids, Disk: spec.Disk}
	if err := templates.OffersIn(dir).Add(templates.Interpreter, recipe.OnSnapshot(templates.Interpreter)); err != nil {
		return err
	}
	printer.Notef("added the template %s", templates.Interpreter)
	return nil
}

// snapshotInterpreter installs and tries the kernels in a throwaway sandbox, and saves its files.
func snapshotInterpreter(ctx context.Context, service *api.Service, spec sandbox.Spec) (err error) {
	operator := api.Operator()
	isHost := spec.From == "" && cmp.Or(spec.Image, rootfs.Host) == rootfs.Host
	if isHost {
		spec.Network = sandbox.NetworkNone
		spec.AllowPrivateNet = nil
	}
	target, err := service.Temporary(ctx, operator, spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Remove(context.WithoutCancel(ctx), operator, target)) }()
	if !isHost {
		if err := installInterpreter(ctx, service, target); err != nil {
			return err
		}
	}
	if err := service.Prepare(ctx, operator, target, (templates.Recipe{}).Preparation()); err != nil {
		return err
	}
	contexts := interpreter.Interpreter{Service: service, Who: operator, Target: target, User: templates.DefaultUser}
	err = tryKernel(ctx, contexts, interpreter.Python, pythonTrial)
	if err != nil && isHost {
		return fmt.Errorf("%w\npass --image python:3.13-slim, or give the host what Debian calls "+
			"python3-ipykernel, python3-matplotlib and python3-pandas", err)
	}
	if err != nil {
		return err
	}
	if err := tryKernel(ctx, contexts, interpreter.JavaScript, "0"); err != nil {
		printer.Notef("the template runs only Python: %v", err)
	}
	_, err = service.Snapshot(ctx, operator, target, templates.Interpreter, sandbox.SnapshotOptions{Replace: true})
	return err
}

func installInterpreter(ctx context.Context, service *api.Service, target api.Target) error {
	command := templates.InstallInterpreter()
	command.Stdout = os.Stderr
	command.Stderr = os.Stderr
	ending, err := service.Exec(ctx, api.Operator(), target, command)
	if err == nil && ending.ExitCode != 0 {
		const problem = "installing the packages ended with status %d (%s); " +
			"a mirror at a private address needs --allow-private-net"
		return fmt.Errorf(problem, ending.ExitCode, ending.Reason)
	}
	return err
}

func tryKernel(ctx context.Context, contexts interpreter.Interpreter, language, code string) error {
	made, err := contexts.Create(ctx, language, "")
	if err != nil {
		return err
	}
	err = contexts.Run(ctx, interpreter.Request{ContextID: made.ID, Code: code}, func(event interpreter.Event) error {
		if event.Type == interpreter.Failure {
			return fmt.Errorf("`%s` failed: %.300q", code, event.Value)
		}
		return nil
	})
	return errors.Join(err, contexts.Remove(ctx, made.ID))
}
