package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// agents returns PID 1 of each running sandbox.
func agents() (pids []int) {
	for _, info := range must(must(sandbox.Open(sandbox.Options{})).List(interrupted)) {
		if info.AgentPID != 0 {
			pids = append(pids, info.AgentPID)
		}
	}
	return pids
}

func pssMiB(pid int) float64 {
	rollup := must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`(?m)^Pss: +(\d+)`).FindSubmatch(rollup)[1]), 64)) / 1024
}

// cpuSeconds is the CPU time of these processes and of all their descendants, living or reaped.
func cpuSeconds(roots ...int) float64 {
	const ticksPerSecond = 100
	children, ticks := map[int][]int{}, map[int]int{}
	for _, file := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has ended
		}
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		pid := must(strconv.Atoi(filepath.Base(filepath.Dir(file))))
		parent := must(strconv.Atoi(fields[1]))
		children[parent] = append(children[parent], pid)
		for _, field := range fields[11:15] {
			ticks[pid] += must(strconv.Atoi(field))
		}
	}
	total := 0
	for i := 0; i < len(roots); i++ {
		total += ticks[roots[i]]
		delete(ticks, roots[i]) // an agent may also be a descendant
		roots = append(roots, children[roots[i]]...)
	}
	return float64(total) / ticksPerSecond
}
