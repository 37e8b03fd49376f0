// Command nativesandbox-launcher starts one container with the agent as its
// PID 1, and exits. It is the only binary that links libcontainer, which
// re-executes its program and moves its threads between namespaces.
// Package sandbox runs it, in a mount namespace of its own.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/container/launcher"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/opencontainers/runc/libcontainer"
	_ "github.com/opencontainers/runc/libcontainer/nsenter"
)

func init() {
	// Unlocked, the main thread can be left in the container's mount namespace, and /proc/self then lies.
	runtime.LockOSThread()
	if job() == "init" {
		libcontainer.Init()
	}
}

func main() {
	switch job() {
	case launch.Launch:
		report(start())
	case launch.Pick:
		launcher.Pick()
	case launch.Save:
		launcher.Save()
	case launch.View:
		view()
	default:
		fmt.Fprintln(os.Stderr, "nativesandbox-launcher is not run by hand; see `nativesandbox --help`")
		os.Exit(2)
	}
}

func job() string {
	if len(os.Args) != 2 {
		return ""
	}
	return os.Args[1]
}

func start() (pid int, err error) {
	launcher.WarmUp()
	var plan launch.Plan[*rootfs.Plan]
	if err := json.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		return 0, fmt.Errorf("read the plan: %w", err)
	}
	if plan.Version != launch.Version {
		return 0, errors.New("nativesandbox-launcher is of another release; install all of nativesandbox again")
	}
	root, err := plan.Root.Mount()
	if err != nil {
		return 0, err
	}
	if err := launcher.SendHostnameFiles(plan.Root.HostnameFiles()); err != nil {
		return 0, err
	}
	return launcher.Start(&launcher.Container{
		Root:         root,
		Hostname:     plan.Root.Config.Hostname,
		UID:          plan.Root.Owner.UID,
		GID:          plan.Root.Owner.GID,
		Rootless:     plan.Root.Rootless,
		ShmBytes:     plan.ShmBytes,
		Capabilities: plan.Capabilities,
		OneID:        plan.OneID,
		Unified:      plan.Unified,
		AgentCgroups: plan.AgentCgroups,
		WorkCgroups:  plan.WorkCgroups,
		Quotas:       plan.Quotas,
	})
}

// view serves launch.View.
func view() {
	host := agentproto.NewConn(launch.ControlFD)
	var plan rootfs.Plan
	if _, err := host.Receive(&plan); err != nil {
		return
	}
	workspace, err := plan.OpenWorkspace()
	if err != nil {
		_ = host.Send(launch.Outcome{Error: err.Error()})
		return
	}
	_ = host.Send(launch.Outcome{}, workspace)
}

func report(pid int, err error) {
	outcome := launch.Outcome{PID: pid}
	if err != nil {
		outcome.Error = err.Error()
		outcome.Invalid = errors.Is(err, rootfs.ErrInvalid)
		outcome.Unsupported = errors.Is(err, rootfs.ErrUnsupported)
	}
	if err := json.NewEncoder(os.Stdout).Encode(outcome); err != nil {
		os.Exit(1)
	}
}
