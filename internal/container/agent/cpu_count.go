package agent

import (
	"bytes"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

// Programs count CPUs by sched_getaffinity, or in /sys/devices/system/cpu/online. The agent makes both show only as
// many as the limit comes to. Processes still run on every core, since pinning would crowd busy sandboxes together.

const (
	maxMaskBytes = 8192 / 8 // the kernel's most CPUs

	// The agent rests after this many answers in a row, since its CPU time is outside the limits.
	answersPerRound = 500
	answerRound     = 100 * time.Millisecond
)

// cpuCount rounds the limit up.
func (c *cgroups) cpuCount() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return int((c.limits.CPUQuota + c.limits.CPUPeriod - 1) / c.limits.CPUPeriod)
}

// showOnlineCPUs rewrites the file that workloads see as the list of online CPUs.
func (c *cgroups) showOnlineCPUs() error {
	mask, err := affinityOf(1, maxMaskBytes)
	if err != nil {
		return err
	}
	keepFirst(mask, c.cpuCount())
	return rewrite(agentproto.OnlineCPUsFD, cpuList(mask))
}

// affinityAnswerer returns what answers a thread's sched_getaffinity about itself.
// Where it cannot, the kernel does.
func (c *cgroups) affinityAnswerer() func(seccomp.Affinity) (size int, answered bool) {
	var answers int
	var roundEnds time.Time
	return func(asked seccomp.Affinity) (int, bool) {
		if answers++; answers%answersPerRound == 0 {
			time.Sleep(time.Until(roundEnds))
			roundEnds = time.Now().Add(answerRound)
		}
		count := c.cpuCount()
		mask, err := affinityOf(asked.Thread, min(asked.Size, maxMaskBytes))
		if err != nil || !keepFirst(mask, count) || count == 1 && isJVM(asked.Thread) {
			return 0, false
		}
		local := []unix.Iovec{{Base: &mask[0], Len: uint64(len(mask))}}
		remote := []unix.RemoteIovec{{Base: asked.Address, Len: len(mask)}}
		written, _ := unix.ProcessVMWritev(asked.Thread, local, remote, 0)
		return written, written == len(mask)
	}
}

func affinityOf(thread, size int) ([]byte, error) {
	mask := make([]byte, maxMaskBytes)
	length, _, errno := syscall.RawSyscall(unix.SYS_SCHED_GETAFFINITY,
		uintptr(thread), uintptr(size), uintptr(unsafe.Pointer(&mask[0])))
	if errno != 0 {
		return nil, fmt.Errorf("read the CPUs that may be used: %w", errno)
	}
	return mask[:length], nil
}

// keepFirst leaves the first count CPUs in a mask, and reports whether there were more.
func keepFirst(mask []byte, count int) (narrowed bool) {
	for i := range mask {
		for bits.OnesCount8(mask[i]) > count {
			mask[i] &^= 1 << (bits.Len8(mask[i]) - 1)
			narrowed = true
		}
		count -= bits.OnesCount8(mask[i])
	}
	return narrowed
}

// cpuList spells a mask as the kernel does, such as 0-3,8.
func cpuList(mask []byte) string {
	has := func(cpu int) bool { return cpu < 8*len(mask) && mask[cpu/8]&(1<<(cpu%8)) != 0 }
	var runs []string
	for cpu := 0; cpu < 8*len(mask); cpu++ {
		if !has(cpu) {
			continue
		}
		run := strconv.Itoa(cpu)
		if has(cpu + 1) {
			for has(cpu + 1) {
				cpu++
			}
			run += "-" + strconv.Itoa(cpu)
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ",")
}

// isJVM picks out the one program that must not be told of a single CPU. Java 8 on musl would take the machine to
// have no other, and leave the locks out of its code. A JVM reads its cgroup anyway. It asks early, with few mappings.
func isJVM(thread int) bool {
	fd, err := unix.Open("/proc/"+strconv.Itoa(thread)+"/maps", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	const pages = 4 // the kernel gives whole lines, up to a page at a time
	lines := make([]byte, 4096)
	for range pages {
		n, _ := unix.Read(fd, lines)
		if n <= 0 || bytes.Contains(lines[:n], []byte("/libjvm.so")) {
			return n > 0
		}
	}
	return false
}
