package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// npmProject has a lock file, and a cache of all its packages. `make bench` fills it.
const npmProject = "build/bench-npm"

// jobs runs the same lines, with the same programs, on the host and in a sandbox that has the whole host's cores.
func jobs() []row {
	onHost := filepath.Join(scratch, "jobs")
	check(os.Mkdir(onHost, 0o755))
	run("nativesandbox", "create", "job", "--memory", "4GiB", "--cpus", fmt.Sprint(runtime.NumCPU()))
	for _, folder := range []string{npmProject, filepath.Join(work, "c")} {
		run("cp", "-r", folder, onHost)
		run("nativesandbox", "cp", folder, "job:")
	}
	compare := func(name, clean, line string) row {
		host := func(line string) []string {
			return []string{"env", "-i", "-C", onHost, "PATH=/usr/bin", "HOME=" + onHost, "sh", "-c", line}
		}
		inside := func(line string) []string {
			return []string{"nativesandbox", "exec", "job", "env", "PATH=/usr/bin", "sh", "-c", line}
		}
		times := inTurn(5, after(inside(clean), timed(inside(line)...)), after(host(clean), timed(host(line)...)))
		return row{work: name, unit: "ms", ours: times[0], peer: "the host", theirs: times[1], within: 1.15}
	}
	return []row{
		compare("`npm ci` in a sandbox", "rm -rf bench-npm/node_modules",
			"cd bench-npm && npm ci --offline --cache cache --ignore-scripts --no-audit --no-fund"),
		compare("A C build in a sandbox", "rm -f c/*.o c/*.a", fmt.Sprint("make -C c -j", runtime.NumCPU())),
		copying(),
	}
}

func copying() row {
	const folders, filesInEach = 500, 100
	source := filepath.Join(scratch, "small")
	for folder := range folders {
		dir := filepath.Join(source, fmt.Sprint(folder))
		check(os.MkdirAll(dir, 0o755))
		for file := range filesInEach {
			check(os.WriteFile(filepath.Join(dir, fmt.Sprint(file)), []byte(strings.Repeat("text\n", 200)), 0o644))
		}
	}
	// Each copy goes to a new folder, because ext4 is slow to make files where it has just deleted many.
	round := 0
	target := func() string {
		round++
		return fmt.Sprint("copy", round)
	}
	times := inTurn(3,
		after(nil, func() float64 { return timed("nativesandbox", "cp", source, "job:"+target())() }),
		after(nil, func() float64 { return timed("cp", "-r", source, filepath.Join(scratch, target()))() }))
	return row{
		work: "Copying 50,000 small files in", unit: "ms",
		ours: times[0],
		peer: "`cp -r`", theirs: times[1], within: 2,
	}
}

// after runs a command, if any, and flushes what earlier trials wrote, before each trial.
func after(prepare []string, measure trial) trial {
	return func() float64 {
		if prepare != nil {
			run(prepare...)
		}
		syscall.Sync()
		return measure()
	}
}
