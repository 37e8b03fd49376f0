package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/moby/profiles/seccomp"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// runcBundle makes a container of the host's /usr, with our default limits, a user namespace and
// Docker's seccomp profile, which ours is compiled from. A relative cgroup path is beneath the caller's.
func runcBundle(name string, args ...string) string {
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
	spec.Linux.CgroupsPath = fmt.Sprintf("nativesandbox-bench-%d-%s", os.Getpid(), name)
	spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(512 << 20))}
	spec.Linux.Resources.CPU = &specs.LinuxCPU{Quota: new(int64(100_000)), Period: new(uint64(100_000))}
	spec.Linux.Resources.Pids = &specs.LinuxPids{Limit: new(int64(512))}
	spec.Linux.Seccomp = must(seccomp.GetDefaultProfile(&spec))
	check(os.WriteFile(file, must(json.Marshal(spec)), 0o644))
	return dir
}

func runc(args ...string) []string {
	return append([]string{"runc", "--root", filepath.Join(scratch, "runc")}, args...)
}

func containers() []row {
	// With no pipes, which the container would keep open.
	check(command(runc("run", "--detach", "--bundle", runcBundle("idle", "sleep", "3600"), "idle")...).Run())
	defer func() { _ = exec.Command("runc", runc("delete", "--force", "idle")[1:]...).Run() }()
	run("nativesandbox", "create", "job")
	job := must(must(sandbox.Open(sandbox.Options{})).Get(interrupted, "job"))
	fromGo := millisecondsOf(func() {
		result := must(job.Exec(interrupted, sandbox.Command{Args: []string{"true"}}))
		if result.ExitCode != 0 {
			check(fmt.Errorf("true ended with %+v", result))
		}
	})
	execs := inTurn(60,
		timed("nativesandbox", "exec", "job", "true"),
		fromGo,
		timed("nativesandbox", "create", "job"),
		timed(runc("exec", "idle", "true")...))
	const bubblewrap = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 " +
		"--proc /proc --dev /dev /usr/bin/true"
	runs := inTurn(40,
		timed("nativesandbox", "run", "--network", "none", "--", "true"),
		timed(runc("run", "--bundle", runcBundle("once", "true"), "once")...),
		timed(strings.Fields(bubblewrap)...))
	return []row{
		{work: "`exec NAME true`", unit: "ms", ours: execs[0], peer: "`runc exec`", theirs: execs[3], atLeast: 8},
		{work: "`Exec` from Go", unit: "ms", ours: execs[1], peer: "`runc exec`", theirs: execs[3], atLeast: 30},
		{
			work: "`run --network none -- true`", unit: "ms",
			ours: runs[0],
			peer: "`runc run`", theirs: runs[1], atLeast: 2.5,
		},
		{work: "The same", unit: "ms", ours: runs[0], peer: "bubblewrap, with no limits or seccomp", theirs: runs[2]},
		{work: "`create` that reuses", unit: "ms", ours: execs[2], peer: "our `exec`", theirs: execs[0], within: 1.5},
	}
}

func growth() []row {
	const many = 200
	made := 0
	growTo := func(count int) {
		for ; made < count; made++ {
			run("nativesandbox", "create", fmt.Sprint("s", made))
		}
	}
	create := func() float64 {
		defer run("nativesandbox", "rm", "extra")
		return timed("nativesandbox", "create", "extra")()
	}
	exec := timed("nativesandbox", "exec", "s0", "true")
	list := timed("nativesandbox", "ls")
	growTo(1)
	alone := inTurn(60, create, exec)
	growTo(many / 2)
	half := inTurn(30, list)
	growTo(many)
	var pss sample
	for _, agent := range agents() {
		pss = append(pss, pssMiB(agent))
	}
	crowded := inTurn(60, create, exec, list)
	return []row{
		{
			work: "PSS of an idle sandbox, of 200", unit: "MiB",
			ours: pss,
			peer: "the budget", theirs: sample{5}, within: 1,
		},
		{
			work: "`create` beside 200 sandboxes", unit: "ms",
			ours: crowded[0],
			peer: "beside one", theirs: alone[0], within: 1.3,
		},
		{work: "`exec` among 200", unit: "ms", ours: crowded[1], peer: "alone", theirs: alone[1], within: 1.3},
		{work: "`ls` of 200", unit: "ms", ours: crowded[2], peer: "of 100", theirs: half[0], within: linear},
	}
}

// linear is how much longer twice the work may take, with a tenth for noise.
const linear = 2.2
