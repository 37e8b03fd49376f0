// Command bench runs nativesandbox and its peers in turn on the same work. `make bench` sets it up.
package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const work = "hack/bench/work"

var (
	// scratch holds the state root and the peers' files.
	scratch string
	// interrupted ends the commands in progress, so that deferred clean-up runs.
	interrupted context.Context
)

func main() {
	if err := benchmark(strings.Join(os.Args[1:], "|")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// failure is what must panics with.
type failure struct{ error }

func benchmark(only string) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = recovered.(failure)
		}
	}()
	interrupted, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	wanted := must(regexp.Compile(only))
	scratch = must(os.MkdirTemp("/var/tmp", "nativesandbox-bench."))
	defer os.RemoveAll(scratch)
	check(os.Setenv("NATIVESANDBOX_ROOT", filepath.Join(scratch, "root")))
	var rows []row
	for _, group := range []struct {
		name    string
		measure func() []row
	}{
		{"containers", containers},
		{"pool", pool},
		{"pool-e2b", e2bLatency},
		{"pool-rate", e2bRate},
		{"snapshots", snapshots},
		{"jobs", jobs},
		{"functions", functions},
		{"sveltekit", svelteKit},
		{"websockets", webSockets},
		{"neighbour", neighbour},
		{"roundrobin", roundRobin},
		{"stored", storedFunctions},
		{"scripts", scripts},
		{"growth", growth},
		{"replay", replay},
		{"workflows", workflows},
	} {
		if wanted.MatchString(group.name) {
			fmt.Fprintln(os.Stderr, "measuring", group.name)
			func() {
				defer func() { _ = exec.Command("nativesandbox", "rm", "--all").Run() }()
				rows = append(rows, group.measure()...)
			}()
		}
	}
	fmt.Print(table(rows))
	if only == "" {
		publish(rows)
	}
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func command(args ...string) *exec.Cmd { return exec.CommandContext(interrupted, args[0], args[1:]...) }

// run returns the output of a command that must succeed.
func run(args ...string) string {
	var stderr bytes.Buffer
	cmd := command(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &stderr))
	}
	return string(output)
}

// trial does the work once, and returns a figure.
type trial func() float64

func millisecondsOf(do func()) trial {
	return func() float64 {
		start := time.Now()
		do()
		return time.Since(start).Seconds() * 1000
	}
}

func timed(args ...string) trial { return millisecondsOf(func() { run(args...) }) }

// inTurn alternates between trials, after one round to warm up, so that a busy moment hits them all.
func inTurn(rounds int, trials ...trial) []sample {
	samples := make([]sample, len(trials))
	for round := range rounds + 1 {
		for i, trial := range trials {
			figure := trial()
			if round > 0 {
				samples[i] = append(samples[i], figure)
			}
		}
	}
	return samples
}
