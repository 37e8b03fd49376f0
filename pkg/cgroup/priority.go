package cgroup

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// GiveWay has the group run only on cores that nothing beside it wants, or with false as usual again.
// On a busy host it then gets almost no time. It needs Linux 5.15.
func (g Group) GiveWay(yes bool) error {
	value := "0"
	if yes {
		value = "1"
	}
	return write(g.Path("cpu", "cpu.idle"), value)
}

// CPUTime is what Work has used so far, or 0 if the group is gone.
func (g Group) CPUTime() time.Duration {
	usage, _ := g.Usage()
	return usage.CPUTime
}

// WantsCPU reports whether a thread of the group is on a core, or waits for one.
func (g Group) WantsCPU() bool {
	if g.IsUnified() {
		return hasRunnableThread(g.Path("pids"), "cgroup.threads")
	}
	return hasRunnableThread(g.Path("pids"), "tasks")
}

func hasRunnableThread(dir, listName string) bool {
	list, _ := os.ReadFile(filepath.Join(dir, listName))
	for thread := range strings.FieldsSeq(string(list)) {
		stat, _ := os.ReadFile(filepath.Join("/proc", thread, "task", thread, "stat"))
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
		if bytes.HasPrefix(afterName, []byte(" R")) {
			return true
		}
	}
	for _, child := range children(dir) {
		if hasRunnableThread(child, listName) {
			return true
		}
	}
	return false
}
