//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// newDiskHost also checks, at the end, that no loop device is left.
func newDiskHost(t *testing.T) *host {
	require(t, os.Geteuid() == 0, "root")
	var h *host
	t.Cleanup(func() {
		eventually(t, "the loop devices are free", func() bool {
			files, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
			for _, file := range files {
				if backing, _ := os.ReadFile(file); strings.Contains(string(backing), h.root) {
					return false
				}
			}
			return true
		})
	})
	h = newHost(t)
	return h
}

func TestKernelDiskIsCappedOrRefused(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		newHost(t).fails(1, "needs root", "create", "job", "--network", "none", "--disk", "16MiB")
		return
	}
	h := newDiskHost(t)
	expect(t, "the limit", h.create("job", "--network", "none", "--disk", "16MiB").Limits.DiskBytes, 16<<20)
	h.sh("job", "head -c 6M /dev/zero >/usr/local/big")
	h.fails(1, "No space left", "exec", "job", "sh", "-c", "head -c 8M /dev/zero >big")
}

func TestAFullDiskStillStopsStartsAndRebuilds(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	h.create("job", "--network", "none", "--disk", "16MiB")
	count, err := strconv.Atoi(
		h.sh("job", "echo kept >file; mkdir /tmp/a many; cd many; seq 5000 | xargs touch 2>/dev/null; ls | wc -l"),
	)
	if err != nil || count < 1000 || count > 2048 {
		t.Errorf("%d files fitted: %v", count, err)
	}
	h.sh("job", "! head -c 32M /dev/zero >>many/1")
	h.fails(1, "--disk", "cp", "/etc/passwd", "job:")
	h.ok("stop", "job")
	expect(t, "after a stop", h.sh("job", "cat file; ls /tmp"), "kept\na")
	for _, memory := range []string{"600m", "700m", "800m"} {
		expect(t, "action", h.create("job", "--memory", memory).Action, "rebuilt")
		expect(
			t,
			"after a rebuild",
			h.sh(
				"job",
				"cat file; ls /tmp; seq 5000 | (cd many; xargs touch) 2>/dev/null; ! head -c 32M /dev/zero >>many/1",
			),
			"kept\na",
		)
	}
}

func TestTheWorkspaceMovesToANewDiskWhole(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	h.create("job", "--network", "none", "--cap-add", "CHOWN")
	const describe = "find . -mindepth 1 ! -type d -printf '%p %m %U %y %n %l %s\n' | sort"
	before := h.sh(
		"job",
		"head -c 20M /dev/urandom >big; ln big same; mkdir d; ln -s /etc d/link; mkfifo d/fifo; "+
			"chown 42 d/fifo; "+describe,
	)

	id := h.inspect("job").ID
	h.fails(1, "pass a larger --disk", "create", "job", "--disk", "16MiB")
	info := h.inspect("job")
	if info.ID != id || info.State != sandbox.StateRunning {
		t.Errorf("after a failed rebuild: %+v", info)
	}
	for _, size := range []string{"32MiB", "64MiB"} {
		expect(t, "action", h.create("job", "--disk", size).Action, "rebuilt")
		expect(t, "on "+size, h.sh("job", describe), before)
	}
	expect(t, "a smaller disk", h.create("job", "--disk", "32MiB").Action, "reused")
	h.sh("job", "head -c 20M /dev/zero >more")
	h.fails(2, "out of range", "create", "job", "--disk", "1MiB")
}

func TestAKilledMoveToADiskIsUndone(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	h.create("job", "--network", "none")
	h.sh("job", "echo kept >file")
	// This cp says that it has begun, and takes as long as a large workspace would.
	tools := t.TempDir()
	succeed(t, os.WriteFile(tools+"/cp", []byte("#!/bin/sh\n: >\"$0.began\"; exec /bin/sleep 60"), 0o755))
	create := h.command("create", "job", "--disk", "16MiB")
	create.Env = append(create.Env, "PATH="+tools+":"+os.Getenv("PATH"))
	succeed(t, create.Start())
	eventually(t, "the copy has begun", func() bool { _, err := os.Stat(tools + "/cp.began"); return err == nil })
	expect(t, "during the copy", h.inspect("job").State, sandbox.StatePaused)
	succeed(t, create.Process.Kill())
	_ = create.Wait()
	h.ok("sweep")
	expect(t, "the workspace", h.sh("job", "cat file"), "kept")
	expect(t, "disks", hostShell(t, `find "$1" -name '*.ext4'`, h.root), "")
}
