package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

// linear is how much longer twice the work may take, with a tenth for noise.
const linear = 2.2

func growth() []row {
	const few, many = 200, 2000
	made := 0
	// growTo returns what each sandbox that it adds costs the host, in MiB.
	growTo := func(count int) sample {
		added := count - made
		before := hostMemoryMiB()
		for ; made < count; made++ {
			run("nativesandbox", "create", fmt.Sprint("s", made))
		}
		return sample{(hostMemoryMiB() - before) / float64(added)}
	}
	create := func() float64 {
		defer run("nativesandbox", "rm", "extra")
		return timed("nativesandbox", "create", "extra")()
	}
	exec := timed("nativesandbox", "exec", "s0", "true")
	list := timed("nativesandbox", "ls")
	growTo(1)
	alone := inTurn(60, create, exec)
	first := growTo(few)
	growTo(many / 2)
	half := inTurn(15, list)
	last := growTo(many)
	var pss sample
	for _, agent := range agents() {
		pss = append(pss, pssMiB(agent))
	}
	crowded := inTurn(60, create, exec)
	all := inTurn(15, list)
	return []row{
		{
			work: "An idle sandbox's memory, the kernel's included, of 2,000", unit: "MiB",
			ours: last,
			peer: "of 200", theirs: first, within: 1.3,
		},
		{work: "Its agent's PSS alone", unit: "MiB", ours: pss, peer: "the budget", theirs: sample{5}, within: 1},
		{
			work: "`create` beside 2,000 sandboxes", unit: "ms",
			ours: crowded[0],
			peer: "beside one", theirs: alone[0], within: 1.3,
		},
		{work: "`exec` among 2,000", unit: "ms", ours: crowded[1], peer: "alone", theirs: alone[1], within: 1.3},
		{work: "`ls` of 2,000", unit: "ms", ours: all[0], peer: "of 1,000", theirs: half[0], within: linear},
	}
}

// hostMemoryMiB is what processes and the kernel hold, less the caches that it can drop.
func hostMemoryMiB() (total float64) {
	time.Sleep(2 * time.Second) // the kernel frees namespaces and cgroups a while after their end
	held := regexp.MustCompile(`(?m)^(?:AnonPages|Shmem|SUnreclaim|KernelStack|PageTables|Percpu): +(\d+)`)
	for _, line := range held.FindAllSubmatch(must(os.ReadFile("/proc/meminfo")), -1) {
		total += must(strconv.ParseFloat(string(line[1]), 64)) / 1024
	}
	return total
}
