package workerpool

import (
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
)

// What a worker with a small program takes, with its sandbox, and a little more.
const (
	workerBytes       = 16 << 20
	workerThreads     = 20
	workerDescriptors = 8
)

// Supplies are what is left of the things that workers use up.
type Supplies struct {
	HostMemory int64 // in bytes
	cgroup.Headroom
	Descriptors int64 // the most that this process may have open
}

// measureSupplies takes what it cannot read to be endless. Each worker's own limits still hold.
func measureSupplies() Supplies {
	s := Supplies{HostMemory: math.MaxInt64, Headroom: cgroup.OwnHeadroom(), Descriptors: math.MaxInt64}
	if kib, ok := numberAfter("/proc/meminfo", "MemAvailable:"); ok {
		s.HostMemory = kib << 10
	}
	threads, _ := numberAfter("/proc/loadavg", "/")
	for _, file := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		if limit, ok := numberAfter(file, ""); ok {
			s.Pids = append(s.Pids, cgroup.Supply{Free: limit - threads, Total: limit})
		}
	}
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err == nil {
		s.Descriptors = int64(min(files.Cur, math.MaxInt64))
	}
	return s
}

func numberAfter(file, mark string) (number int64, ok bool) {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), mark)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}

// room is how many more workers fit. It is negative if there are too many.
type room struct {
	spare    int64 // with a reserve kept of each supply
	absolute int64 // with none
}

// roomFor keeps a reserve of memory, which is less in a small cgroup, and a quarter of the threads.
// Half of the descriptors are left to clients and outbound calls.
func (s Supplies) roomFor(reserveBytes, workers int64) room {
	r := room{spare: s.Descriptors/2/workerDescriptors - workers, absolute: s.Descriptors/workerDescriptors - workers}
	bound := func(free, reserve, each int64) {
		r.spare = min(r.spare, int64(math.Floor(float64(free-reserve)/float64(each))))
		r.absolute = min(r.absolute, free/each)
	}
	bound(s.HostMemory, reserveBytes, workerBytes)
	for _, memory := range s.Memory {
		bound(memory.Free, min(reserveBytes, memory.Total/4), workerBytes)
	}
	for _, pids := range s.Pids {
		bound(pids.Free, pids.Total/4, workerThreads)
	}
	return r
}

// room allows for the workers that are on their way, in or out.
func (pool *Pool) room() room {
	r := pool.options.Measure().roomFor(int64(pool.options.MinFreeMiB)<<20, pool.alive.Load())
	starting := pool.starting.Load()
	r.spare += pool.leaving.Load() - starting
	r.absolute -= starting
	return r
}
