//go:build integration

package integration

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// mountSmallDisk returns a folder on a file system of its own, which bounds whatever fills it.
func mountSmallDisk(t *testing.T, kind string, mebibytes int) string {
	require(t, os.Geteuid() == 0, "root, to mount a small disk")
	dir := t.TempDir()
	size := fmt.Sprint(mebibytes, "M")
	if kind == "tmpfs" {
		succeed(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=700,nr_inodes=50000,size="+size))
	} else {
		hostShell(t, `mkfs.ext4 -q -m 0 -N 50000 "$1" "$2" && mount -o loop "$1" "$3"`, t.TempDir()+"/disk", size, dir)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func onEachDisk(t *testing.T, mebibytes int, test func(t *testing.T, h *host, disk string)) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		t.Run(kind, func(t *testing.T) {
			disk := mountSmallDisk(t, kind, mebibytes)
			test(t, newHostAt(t, filepath.Join(disk, "state")), disk)
		})
	}
}

// fillFromHost takes the last block of a disk, as no sandbox may, and returns the file that holds it.
func fillFromHost(t *testing.T, disk string) string {
	file, err := os.CreateTemp(disk, "fill")
	succeed(t, err)
	defer file.Close()
	for _, size := range []int{1 << 20, 1 << 10} {
		for err = nil; err == nil; {
			_, err = file.Write(make([]byte, size))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
		_ = file.Sync() // this frees what ext4 had only set aside
	}
	return file.Name()
}

func checkHasRoom(t *testing.T, disk, when string) {
	t.Helper()
	var stat syscall.Statfs_t
	succeed(t, syscall.Statfs(disk, &stat))
	if stat.Bavail < stat.Blocks/100 || stat.Ffree < stat.Files/100 {
		t.Errorf(
			"%s: %d of %d blocks and %d of %d inodes are free",
			when,
			stat.Bavail,
			stat.Blocks,
			stat.Ffree,
			stat.Files,
		)
	}
}

func TestNoSandboxFillsTheStateFoldersDisk(t *testing.T) {
	onEachDisk(t, 400, func(t *testing.T, h *host, disk string) {
		h.create("neighbour", "--network", "none")
		checkAlive := h.startJob("neighbour")
		for what, script := range map[string]string{
			"one file":       "dd if=/dev/zero of=big bs=1M count=500",
			"a deleted file": "exec 3>/tmp/gone; rm /tmp/gone; head -c 500M /dev/zero >&3",
			"synced writes":  "dd if=/dev/zero of=big bs=1M count=500 oflag=dsync",
			"empty files":    "seq 60000 | xargs touch",
		} {
			h.create("hog", "--network", "none", "--replace")
			ended := h.exec("hog", "sh", "-c", script)
			expect(t, what, fmt.Sprint(ended.Reason, " ", ended.ExitCode), "disk-full 137")
			checkHasRoom(t, disk, what)
			expect(t, "the neighbour", h.sh("neighbour", "echo whole >file; cat file"), "whole")
			expect(t, "a new sandbox", h.ok("run", "--network", "none", "echo", "runs"), "runs")
			cleaned := h.exec("hog", "sh", "-c", "find . -type f -delete; head -c 10M /dev/zero >small")
			expect(t, "cleaning up after "+what, fmt.Sprint(cleaned.Reason, " ", cleaned.ExitCode), "exited 0")
		}
		checkAlive()

		h.fails(1, "No space left", "exec", "hog", "fallocate", "-l", "390M", "big")
		h.sh("hog", "fallocate -l 10M fits")
		ended := h.exec("hog", "sh", "-c", "for i in $(seq 50); do fallocate -l 9M part$i & done; wait")
		if ended.Reason != "disk-full" && !strings.Contains(ended.Stderr, "No space left") {
			t.Errorf("many allocations at once: %+v", ended)
		}
		checkHasRoom(t, disk, "fallocate")
		h.ok("rm", "hog")
		h.fails(137, "disk-full", "run", "--network", "none", "sh", "-c", "head -c 500M /dev/zero >big")
	})
}

func TestASandboxThatKeepsTryingCannotFillTheDisk(t *testing.T) {
	disk := mountSmallDisk(t, "tmpfs", 300)
	h := newHostAt(t, filepath.Join(disk, "state"))
	h.create("hog", "--network", "none")
	for range 80 {
		expect(t, "reason", h.exec("hog", "sh", "-c", "head -c 300M /dev/zero >>big").Reason, "disk-full")
	}
	checkHasRoom(t, disk, "after many tries")
	h.sh("hog", "rm big")
	h.sh("hog", "echo fine >file")
}

func TestABusyFunctionOutlivesAFullDiskAndCanWriteToNone(t *testing.T) {
	disk := mountSmallDisk(t, "tmpfs", 200)
	h := newHostAt(t, filepath.Join(disk, "state"))
	g := h.serve(h.functionFiles("f.ts", `let n = 0; export default () => String(++n)`)[0], "--pool-max-isolates", "1")
	served := 0
	ask := func() {
		served++
		g.answers("/f/", 200, fmt.Sprint(served))
	}
	ask()
	for mount := range strings.Lines(readFile(t, fmt.Sprintf("/proc/%d/mounts", h.largestWorker(t)))) {
		field := strings.Fields(mount)
		isInMemory := regexp.MustCompile(`^/(tmp|dev|proc|sys)(/|$)`).MatchString(field[1])
		expect(t, "can be written: "+mount, !isInMemory && strings.HasPrefix(field[3], "rw"), false)
	}
	filler, err := os.CreateTemp(disk, "fill")
	succeed(t, err)
	defer filler.Close()
	for ; err == nil; ask() {
		_, err = filler.Write(make([]byte, 1<<20))
	}
	expect(t, "the disk is full", errors.Is(err, syscall.ENOSPC), true)
}

func TestAStartIsRefusedIfTheKernelWouldMakeTheRootReadOnly(t *testing.T) {
	h := newHostAt(t, filepath.Join(mountSmallDisk(t, "ext4", 200), "state"))
	h.create("box", "--network", "none")
	h.ok("stop", "box")
	// To the kernel, a work folder that cannot be changed is as a disk that fills just before the mount.
	builds := filepath.Join(h.root, "sandboxes/box/builds")
	hostShell(t, `cd "$1"/*/overlay; for work in root*work; do rm -r $work/work; chattr +i $work; done`, builds)
	h.fails(125, "would be read-only", "exec", "box", "true")
	hostShell(t, `chattr -i "$1"/*/overlay/root*work`, builds)
	h.sh("box", "touch /opt/file")
}

func randomFile(t *testing.T, size int) (path, digest string) {
	content := make([]byte, size)
	rand.Read(content)
	path = filepath.Join(t.TempDir(), "file")
	succeed(t, os.WriteFile(path, content, 0o644))
	return path, fmt.Sprintf("%x  file", sha256.Sum256(content))
}

func TestAFullHostDiskLosesNoFileOfACappedSandbox(t *testing.T) {
	onEachDisk(t, 200, func(t *testing.T, h *host, disk string) {
		h.create("box", "--network", "none", "--disk", "64MiB")
		h.fails(1, "pass a smaller --disk", "create", "greedy", "--network", "none", "--disk", "150MiB")
		h.sh("box", "head -c 5M /dev/urandom >file; sync file")
		fillFromHost(t, disk)
		path, digest := randomFile(t, 5<<20)
		h.ok("cp", path, "box:file")
		h.ok("stop", "box")
		fillFromHost(t, disk)
		expect(t, "the file", h.sh("box", "sha256sum file"), digest)

		tooLarge, _ := randomFile(t, 64<<20)
		h.fails(1, "no space left", "cp", tooLarge, "box:file")
		expect(t, "after a failed copy", h.sh("box", "sha256sum file"), digest)
	})
}

func TestASandboxStartsAndIsCopiedOutOfOnAFullDisk(t *testing.T) {
	onEachDisk(t, 200, func(t *testing.T, h *host, disk string) {
		h.create("box", "--network", "none")
		h.sh("box", install)
		h.ok("stop", "box")
		fillFromHost(t, disk)
		out := t.TempDir()
		h.ok("cp", "box:/etc/installed", out)
		expect(t, "the copy", readFile(t, out+"/installed"), "setting\n")
		h.checkInstalled("box", "after a stop")

		sb, err := h.manager().Get(t.Context(), "box")
		succeed(t, err)
		if err := sb.WriteFile(t.Context(), "file", bytes.Repeat([]byte("x"), 8<<20)); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("a write that cannot fit gave %v", err)
		}
		expect(t, "the workspace", h.sh("box", "ls -A"), "file")

		// A reboot ends the agent, and the default root is built anew.
		h.killAgent("box")
		layers, _ := filepath.Glob(filepath.Join(h.root, "images/layers/host-*"))
		succeed(t, os.RemoveAll(strings.Join(layers, "")))
		fillFromHost(t, disk)
		h.ok("create", "box")
		h.checkInstalled("box", "after a reboot")
	})
}
