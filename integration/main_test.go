//go:build integration

// Package integration drives the built binaries against the real kernel:
//
//	make && go test -tags integration ./integration
//
// As root, the tests run in mount and network namespaces of their own, with only a
// loopback. NATIVESANDBOX_BIN names the binaries' folder; the default is ../bin.
package integration

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const isolatedVariable = "NATIVESANDBOX_TEST_ISOLATED"

// binDir holds the binaries under test.
var binDir string

func TestMain(m *testing.M) {
	var err error
	binDir, err = filepath.Abs(cmp.Or(os.Getenv("NATIVESANDBOX_BIN"), "../bin"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(binDir, "nativesandbox")); err != nil {
		log.Fatalf("%v; run `make` first, or set NATIVESANDBOX_BIN", err)
	}
	if os.Getenv(isolatedVariable) == "" {
		os.Exit(runIsolated())
	}
	if os.Geteuid() == 0 {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}); err != nil {
			log.Fatalf("bring up the loopback: %v", err)
		}
		// Cut off from the host's, and shared as under systemd, so that a mount which a launcher lets out shows here.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
			log.Fatalf("share the mounts: %v", err)
		}
	}
	os.Exit(m.Run())
}

// runIsolated runs the tests in a child, and reaps the agents that they orphan, as an init would.
func runIsolated() int {
	runtime.LockOSThread() // for Pdeathsig
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", "NATIVESANDBOX_LIBEXEC="+binDir, "NATIVESANDBOX_BIN="+binDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	if err := cmd.Start(); err != nil {
		log.Fatalf("start the tests in a network namespace: %v", err)
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			log.Fatal(err)
		}
		if pid == cmd.Process.Pid {
			return status.ExitStatus() & 0xff
		}
	}
}

// require skips the test if a prerequisite is missing, or fails it under CI=true.
func require(t testing.TB, present bool, format string, args ...any) {
	t.Helper()
	if present {
		return
	}
	message := "this test needs " + fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// unifiedCgroups reports whether this is a pure cgroup v2 host.
func unifiedCgroups() bool {
	var fs unix.Statfs_t
	return unix.Statfs("/sys/fs/cgroup", &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}
