//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// ownLimits prints the memory, CPUs and pids of the caller's cgroup, which it finds as a runtime does.
const ownLimits = `own() { echo /sys/fs/cgroup/$1$(grep -E "^[0-9]+:(.*,)?$1(,.*)?:" /proc/self/cgroup | cut -d: -f3); }
	if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
		set -- $(cd $(own ""); cat memory.max cpu.max pids.max)
	else
		set -- $(cat $(own memory)/memory.limit_in_bytes $(own cpu)/cpu.cfs_quota_us $(own cpu)/cpu.cfs_period_us \
			$(own pids)/pids.max)
	fi
	echo $1 $((100 * $2 / $3))% $4`

func TestKernelACommandFindsTheLimitsInItsOwnCgroup(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--memory", "64MiB", "--cpus", "0.5", "--pids", "40")
	roots := h.sh("box", `grep " - cgroup" /proc/self/mountinfo | cut -d" " -f4 | sort -u`)
	expect(t, "the roots of the mounts", roots, "/")
	expect(t, "limits", h.sh("box", ownLimits), "67108864 50% 40")
	expect(t, "cgroups of the host", h.sh("box", "find /sys/fs/cgroup -path '*/cpuset/*' -type d"), "")

	h.sh("box", "mkfifo go seen; (read line <go; exec >seen; "+ownLimits+"; head -c 90M /dev/zero | tail | wc -c) &")
	h.ok("update", "box", "--memory", "256MiB", "--cpus", "0.75", "--pids", "50")
	expect(t, "a command from before", h.sh("box", "echo >go; cat seen"), "268435456 75% 50\n94371840")
	h.ok("update", "box", "--memory", "32MiB", "--cpus", "0.25", "--pids", "30")
	expect(t, "lowered", h.sh("box", ownLimits), "33554432 25% 30")
}

// Where cpu and cpuacct share a v1 hierarchy, each command has a quota of its own. This test makes such a cgroup.
func TestUpdateLowersTheCPUsBeneathACommandsCopy(t *testing.T) {
	if unifiedCgroups() {
		t.Skip("only cgroup v1 refuses a quota beneath a child's")
	}
	h := newHost(t)
	h.create("box", "--network", "none")
	var copies int
	for _, dir := range h.cgroups() {
		if _, err := os.Stat(filepath.Join(dir, "work", "cpu.cfs_quota_us")); err != nil {
			continue
		}
		child := filepath.Join(dir, "work", "command")
		succeed(t, os.Mkdir(child, 0o755))
		succeed(t, os.WriteFile(filepath.Join(child, "cpu.cfs_quota_us"), []byte("100000"), 0))
		copies++
	}
	expect(t, "copies", copies, 1)
	h.ok("update", "box", "--cpus", "0.5")
	expect(t, "limits", h.sh("box", ownLimits), "536870912 50% 512")
}

func TestTheJVMSizesItselfToTheSandbox(t *testing.T) {
	_, err := os.Stat("/usr/bin/java")
	require(t, err == nil, "Debian's default-jre-headless")
	h := newHost(t)
	h.create("box", "--network", "none", "--memory", "256MiB", "--pids", "99")
	report := h.sh("box", "java -XX:+PrintFlagsFinal -XshowSettings:system -version 2>&1")
	report = strings.Join(strings.Fields(report), " ")
	for _, want := range []string{"Memory Limit: 256.00M", "Effective CPU Count: 1 ", "Processes Limit: 99"} {
		if !strings.Contains(report, want) {
			t.Errorf("the JVM does not say %q", want)
		}
	}
	heap := h.sh("box", `java -XX:+PrintFlagsFinal -version | awk '$2 == "MaxHeapSize" { print $4 <= 2^27 }'`)
	expect(t, "the heap is at most half of the memory", heap, "1")
}

func TestNodeSizesItselfToTheSandbox(t *testing.T) {
	node, err := exec.LookPath("node")
	require(t, err == nil, "Node")
	node, err = filepath.EvalSymlinks(node)
	succeed(t, err)
	h := newHost(t)
	h.create("box", "--network", "none", "--memory", "256MiB", "--mount", node+":/opt/node:ro")
	const script = `process.constrainedMemory() + " " + (v8.getHeapStatistics().heap_size_limit < 2 ** 29)`
	expect(t, "its memory, and a heap to match", h.ok("exec", "box", "/opt/node", "-p", script), "268435456 true")
}

// Go takes at least two threads, which may be all that the host has. But it keeps open the limit that it found.
func TestKernelGoFindsItsCPULimit(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--cpus", "0.5", "--mount", binDir+":/opt/bin:ro")
	share := h.sh("box", `mkfifo input; /opt/bin/nativesandbox-bundler <input >/dev/null 2>&1 & exec 3>input
		for try in $(seq 100); do
			set -- $(cat /dev/null $(readlink /proc/$!/fd/* | grep ^/sys/fs/cgroup | sort -r))
			if [ $# = 2 ]; then break; fi
			sleep 0.1
		done
		echo $((100 * $1 / $2))%`)
	expect(t, "the share of a CPU", share, "50%")
}

func TestKernelNprocAndFreeGiveTheSandboxsFigures(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--memory", "256MiB", "--cpus", "0.5")
	const figures = `echo $(nproc) $(free -m | awk 'NR > 1 { print $2 }')`
	expect(t, "CPUs, memory and swap", h.sh("box", figures), "1 256 0")
	const use = `free -m | awk '/^Mem/ { print ($3 >= 50), $5, ($7 > 206) }'`
	expect(t, "used, shared and available", h.sh("box", use), "0 0 1")
	// The kernel's counters may lag by some pages for each CPU.
	const await = `for try in $(seq 100); do [ $(free -m | awk '/^Mem/ { print $5 }') -ge 50 ] && exit; sleep 0.1; done`
	h.sh("box", "head -c 60M /dev/zero >/dev/shm/file; "+await+"; false")
	expect(t, "used", h.sh("box", `free -m | awk '/^Mem/ { print ($3 >= 50), ($7 <= 206) }'`), "1 1")
	h.sh("box", "! echo x >/proc/meminfo && ! chmod 666 /proc/meminfo")

	h.ok("update", "box", "--memory", "1GiB", "--cpus", "1.5")
	expect(t, "after an update", h.sh("box", figures), fmt.Sprint(min(2, runtime.NumCPU()), " 1024 0"))
	const cores = "grep Cpus_allowed_list /proc/self/status"
	h.ok("update", "box", "--cpus", "1")
	expect(t, "the cores that it may use", h.sh("box", cores), hostShell(t, cores))
}

func TestKernelCachedNamesCountAsAvailableMemory(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--memory", "128MiB")
	h.sh("box", "seq 20000 | xargs touch")
	// Each name takes 192 bytes. Its inode counts too on a disk, but on a tmpfs the kernel cannot drop that.
	const check = `awk '{ kB[$1] = $2 } END { names = kB["SReclaimable:"]
		print (names >= 20000 * 192 / 1024), (kB["MemAvailable:"] >= kB["MemFree:"] + names) }' /proc/meminfo`
	expect(t, "they are reclaimable, and available", h.sh("box", check), "1 1")
}
