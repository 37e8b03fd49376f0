package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// Whether a peer gets Docker's seccomp profile, which ours is compiled from.
const withProfile, withoutProfile = true, false

// bundle makes a peer's container of the host's /usr, with our default limits and a user namespace.
func bundle(name string, profile bool, args ...string) string {
	dir := filepath.Join(scratch, name)
	root := filepath.Join(dir, "rootfs")
	for _, folder := range []string{"usr", "proc", "dev", "sys"} {
		check(os.MkdirAll(filepath.Join(root, folder), 0o755))
	}
	for _, folder := range []string{"bin", "lib", "lib64"} {
		check(os.Symlink("usr/"+folder, filepath.Join(root, folder)))
	}
	check(os.Chmod(scratch, 0o711))
	run("runc", "spec", "--bundle", dir)
	var spec specs.Spec
	file := filepath.Join(dir, "config.json")
	check(json.Unmarshal(must(os.ReadFile(file)), &spec))
	spec.Process.Terminal = false
	spec.Process.Args = args
	spec.Process.Rlimits = nil
	spec.Process.Capabilities = &specs.LinuxCapabilities{}
	usr := specs.Mount{Destination: "/usr", Source: "/usr", Type: "bind", Options: []string{"rbind", "ro"}}
	spec.Mounts = append(spec.Mounts, usr)
	ids := []specs.LinuxIDMapping{{HostID: 1 << 30, Size: 1 << 16}}
	spec.Linux.UIDMappings, spec.Linux.GIDMappings = ids, ids
	spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
	spec.Linux.CgroupsPath = cgroupPath(name)
	spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(512 << 20))}
	spec.Linux.Resources.CPU = &specs.LinuxCPU{Quota: new(int64(100_000)), Period: new(uint64(100_000))}
	spec.Linux.Resources.Pids = &specs.LinuxPids{Limit: new(int64(512))}
	spec.Linux.Resources.Devices = nil // conda-forge's crun cannot filter them, and a user namespace can make none
	if profile {
		spec.Linux.Seccomp = must(seccomp.GetDefaultProfile(&spec))
	}
	check(os.WriteFile(file, must(json.Marshal(spec)), 0o644))
	return dir
}

func runc(args ...string) []string {
	return append([]string{"runc", "--root", filepath.Join(scratch, "runc")}, args...)
}

func crun(args ...string) []string {
	return append([]string{"crun", "--root", filepath.Join(scratch, "crun-state")}, args...)
}

// cgroupPath is beneath the caller's cgroup on v1. On v2, where a cgroup that has processes can have no children
// with limits, it is beside it, and absolute, because crun would take a relative path from the root.
func cgroupPath(name string) string {
	leaf := fmt.Sprintf("nativesandbox-bench-%d-%s", os.Getpid(), name)
	if !cgroups.IsCgroup2UnifiedMode() {
		return leaf
	}
	own := must(cgroups.ParseCgroupFile("/proc/self/cgroup"))[""]
	return filepath.Join(filepath.Dir(own), leaf)
}
