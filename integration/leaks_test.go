//go:build integration

package integration

import (
	"crypto/sha256"
	"fmt"
	"hash/fnv"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/nftables"
)

// checkNoLeaks fails the test if anything remains of the root's sandboxes.
func (h *host) checkNoLeaks() {
	h.t.Helper()
	var found []string
	// A launcher or a network helper may still be on its way out.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		found = h.leaks()
		if len(found) == 0 || time.Now().After(deadline) {
			break
		}
	}
	for _, leak := range found {
		h.t.Errorf("left behind: %s", leak)
	}
}

func (h *host) leaks() (found []string) {
	note := func(kind string, names []string) {
		for _, name := range names {
			found = append(found, kind+" "+name)
		}
	}
	note("process", h.processes())
	note("cgroup", h.cgroups())
	note("mount", h.mounts())
	note("network", h.links())
	entries, _ := os.ReadDir(filepath.Join(h.root, "sandboxes"))
	for _, entry := range entries {
		found = append(found, "folder sandboxes/"+entry.Name())
	}
	return found
}

// cgroupPrefix starts the name of each of the root's cgroups.
func (h *host) cgroupPrefix() string {
	hash := fnv.New32a()
	hash.Write([]byte(h.root))
	return fmt.Sprintf("nativesandbox-%08x-", hash.Sum32())
}

// cgroups lists the top cgroup of each build in each hierarchy.
func (h *host) cgroups() (dirs []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !strings.HasPrefix(entry.Name(), "nativesandbox-") {
			return nil
		}
		if strings.HasPrefix(entry.Name(), h.cgroupPrefix()) {
			dirs = append(dirs, path)
		}
		return fs.SkipDir
	})
	return dirs
}

// processes lists, as "PID COMMAND", those in the root's cgroups and the helpers that hold one of its folders.
func (h *host) processes() (found []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		membership, _ := os.ReadFile(dir + "/cgroup")
		lock, _ := os.Readlink(dir + "/fd/4")
		command, _ := os.ReadFile(dir + "/cmdline") // empty for a zombie
		launcher := strings.Contains(string(command), "nativesandbox-launcher") && strings.HasPrefix(lock, h.root)
		if len(command) > 0 && (launcher || strings.Contains(string(membership), h.cgroupPrefix())) {
			found = append(
				found,
				filepath.Base(dir)+" "+strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " ")),
			)
		}
	}
	return found
}

func (h *host) mounts() (found []string) {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(table)) {
		if strings.Contains(line, h.root+"/") {
			found = append(found, line)
		}
	}
	return found
}

// links lists the root's bridge, its ports and its firewall table.
func (h *host) links() (found []string) {
	hash := fmt.Sprintf("%.4x", sha256.Sum256([]byte(h.root)))
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		if strings.Contains(link.Name, hash) {
			found = append(found, "link "+link.Name)
		}
	}
	tables, _ := new(nftables.Conn).ListTables()
	for _, table := range tables {
		if strings.Contains(table.Name, hash) {
			found = append(found, "table "+table.Name)
		}
	}
	return found
}
