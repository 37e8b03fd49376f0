package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/opencontainers/cgroups"
)

func execTrue(sb *sandbox.Sandbox) {
	result := must(sb.Exec(interrupted, sandbox.Command{Args: []string{"true"}}))
	if result.ExitCode != 0 {
		check(fmt.Errorf("true ended with %+v", result))
	}
}

func containers() []row {
	// With no pipes, which the container would keep open.
	check(command(runc("run", "--detach", "--bundle", bundle("idle", withProfile, "sleep", "3600"), "idle")...).Run())
	defer func() { _ = exec.Command("runc", runc("delete", "--force", "idle")[1:]...).Run() }()
	run("nativesandbox", "create", "job")
	job := must(must(sandbox.Open(sandbox.Options{})).Get(interrupted, "job"))
	fromGo := millisecondsOf(func() { execTrue(job) })
	execs := inTurn(60,
		timed("nativesandbox", "exec", "job", "true"),
		fromGo,
		timed("nativesandbox", "create", "job"),
		timed(runc("exec", "idle", "true")...))
	trials := []trial{
		timed("nativesandbox", "run", "--network", "none", "--", "true"),
		timed(runc("run", "--bundle", bundle("once", withProfile, "true"), "once")...),
		timed(runc("run", "--bundle", bundle("bare", withoutProfile, "true"), "bare")...),
		timed(strings.Fields(bubblewrapTrue)...),
	}
	hasCrun := cgroups.IsCgroup2UnifiedMode() // it refuses a hybrid host
	if hasCrun {
		trials = append(trials, timed(crun("run", "--bundle", bundle("crun", withProfile, "true"), "crun")...))
	}
	runs := inTurn(40, trials...)
	rows := []row{
		{work: "`exec NAME true`", unit: "ms", ours: execs[0], peer: "`runc exec`", theirs: execs[3], atLeast: 8},
		{work: "`Exec` from Go", unit: "ms", ours: execs[1], peer: "`runc exec`", theirs: execs[3], atLeast: 30},
		{work: "`create` that reuses", unit: "ms", ours: execs[2], peer: "our `exec`", theirs: execs[0], within: 1.5},
		{
			work: "`run --network none -- true`", unit: "ms",
			ours: runs[0],
			peer: "`runc run`", theirs: runs[1], atLeast: 3,
		},
		{work: "The same", unit: "ms", ours: runs[0], peer: "runc with no seccomp", theirs: runs[2], atLeast: 1.5},
		{work: "The same", unit: "ms", ours: runs[0], peer: "bubblewrap, with no limits or seccomp", theirs: runs[3]},
	}
	if hasCrun {
		rows = append(rows, row{work: "The same", unit: "ms", ours: runs[0], peer: "`crun run`", theirs: runs[4]})
	}
	return rows
}
