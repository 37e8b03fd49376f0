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
	"path/filepath"
	"runtime"

	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/configs/validate"
	_ "github.com/opencontainers/runc/libcontainer/nsenter"
	"golang.org/x/sys/unix"
)

type launchPlan = launch.Plan[*rootfs.Plan]

func init() {
	// Unlocked, the main thread can be left in the container's mount namespace, and /proc/self then lies.
	runtime.LockOSThread()
	if len(os.Args) == 2 && os.Args[1] == "init" {
		libcontainer.Init()
	}
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == launch.Pick {
		pick()
		return
	}
	if len(os.Args) != 2 || os.Args[1] != launch.Launch {
		fmt.Fprintln(os.Stderr, "nativesandbox-launcher is not run by hand; see `nativesandbox --help`")
		os.Exit(2)
	}
	pid, err := start()
	outcome := launch.Outcome{PID: pid}
	if err != nil {
		outcome.Error, outcome.Invalid = err.Error(), errors.Is(err, rootfs.ErrInvalid)
		outcome.Unsupported = errors.Is(err, rootfs.ErrUnsupported)
	}
	if json.NewEncoder(os.Stdout).Encode(outcome) != nil {
		os.Exit(1)
	}
}

func start() (pid int, err error) {
	_, _ = json.Marshal(libcontainer.State{}) // compiles its encoder, a millisecond's work, while the host makes the cgroups
	var plan launchPlan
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
	scratch := filepath.Dir(root) // a tmpfs that ends with this process
	dev, cgroupView := filepath.Join(scratch, "dev"), filepath.Join(scratch, "cgroup")
	unix.Umask(0o022)
	if err := mountDev(&plan, dev); err != nil {
		return 0, fmt.Errorf("make the sandbox's /dev: %w", err)
	}
	cpuMax, err := mountCgroupView(&plan, cgroupView)
	if err != nil {
		return 0, fmt.Errorf("show the sandbox its cgroup: %w", err)
	}
	cgroupPaths, err := placeAgent(&plan)
	if err != nil {
		return 0, fmt.Errorf("join the agent's cgroup: %w", err)
	}
	container, err := newContainer(scratch, containerConfig(&plan, root, dev, cgroupView), cgroupPaths)
	if err != nil {
		return 0, err
	}
	agent := agentProcess(&plan)
	if cpuMax != nil {
		agent.ExtraFiles = append(agent.ExtraFiles, cpuMax) // as agentproto.CPUMaxFD
	}
	if err := container.Run(agent); err != nil {
		return 0, fmt.Errorf("%w; `nativesandbox doctor` checks the host", err)
	}
	return agent.Pid()
}

// newContainer loads a container that has never run, since only Load takes cgroup
// paths. Create would make its own in every hierarchy, some outside the caller's.
func newContainer(scratch string, config *configs.Config, cgroupPaths map[string]string) (*libcontainer.Container, error) {
	const id = "container"
	if err := validate.Validate(config); err != nil {
		return nil, err
	}
	// Our pid with a start time of 0 names no process. Nor does pid 0, but that costs Load a second mount of /proc.
	stopped := libcontainer.BaseState{ID: id, Config: *config, InitProcessPid: os.Getpid()}
	state, err := json.Marshal(libcontainer.State{BaseState: stopped, CgroupPaths: cgroupPaths})
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(filepath.Join(scratch, id), 0o711); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(scratch, id, "state.json"), state, 0o600); err != nil {
		return nil, err
	}
	return libcontainer.Load(scratch, id)
}
