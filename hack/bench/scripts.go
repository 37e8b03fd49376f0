package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
)

func scripts() []row {
	run("nativesandbox", "create", "job")
	check(os.Setenv("DENO_DIR", filepath.Join(scratch, "deno")))
	check(os.Setenv("DENO_NO_UPDATE_CHECK", "1"))
	starts := inTurn(40,
		timed("nativesandbox", "js", "--sandbox", "job", "examples/hello.ts"),
		timed("deno", "run", "examples/hello.ts"))
	rows := []row{{
		work: "`js --sandbox NAME hello.ts`", unit: "ms",
		ours: starts[0],
		peer: "`deno run`", theirs: starts[1], atLeast: 1,
	}}

	ours, theirs := map[string]sample{}, map[string]sample{}
	kernels := func(into map[string]sample, args ...string) trial {
		return func() float64 {
			var times map[string]float64
			check(json.Unmarshal([]byte(run(append(args, filepath.Join(work, "kernels.js"))...)), &times))
			logSum := 0.0
			for name, ms := range times {
				into[name] = append(into[name], ms)
				logSum += math.Log(ms)
			}
			return math.Exp(logSum / float64(len(times)))
		}
	}
	means := inTurn(15, kernels(ours, "nativesandbox", "js", "--sandbox", "job"), kernels(theirs, "node"))
	rows = append(rows, row{
		work: "Kernels under the lockdown, geometric mean", unit: "ms",
		ours: means[0],
		peer: "Node", theirs: means[1], within: 1.1,
	})
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		// The first figure is that of the warm-up.
		rows = append(rows, row{
			work: "Kernel: " + name, unit: "ms",
			ours: ours[name][1:],
			peer: "Node", theirs: theirs[name][1:], within: 1.5,
		})
	}
	return rows
}

func replay() []row {
	replayOf := func(steps int) trial {
		args := []string{
			"nativesandbox", "workflow", "run", filepath.Join(work, "steps.js"),
			"-i", fmt.Sprint("steps", steps), "--input", fmt.Sprintf(`{"steps":%d}`, steps),
		}
		run(args...)
		return timed(args...)
	}
	times := inTurn(9, replayOf(10_000), replayOf(5_000))
	return []row{{
		work: "Replay of 10,000 steps", unit: "ms",
		ours: times[0],
		peer: "of 5,000", theirs: times[1], within: linear,
	}}
}
