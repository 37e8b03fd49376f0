//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// onlyInVM skips a test unless hack/test-cgroup2 runs it in the mode that it is about.
func onlyInVM(t *testing.T, mode string) {
	if os.Getenv("NATIVESANDBOX_TEST_VM") != mode {
		t.Skipf("`hack/test-cgroup2 %s` runs this test", mode)
	}
}

func TestRootlessFilesAreTheCallers(t *testing.T) {
	onlyInVM(t, "user")
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "echo mine >file; mkdir -p closed/inner; chmod 0 closed")
	expect(t, "action", h.create("box", "--memory", "1g").Action, "rebuilt")
	expect(t, "after a rebuild", h.sh("box", "cat file /sys/fs/cgroup/memory.max"), "mine\n1073741824")
	info, err := os.Stat(h.inspect("box").Workspace + "/file")
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		t.Errorf("the file is not the caller's: %v", err)
	}
}

func TestRootlessWithoutSubordinateIDsHasOnlyRoot(t *testing.T) {
	onlyInVM(t, "user")
	h := newHost(t)
	h.env = []string{"PATH=/nonexistent"} // so that it finds no newuidmap
	h.create("box", "--network", "none", "--image", pushAppImage(t, v1.Config{User: "app"}))
	expect(t, "the image's user", h.sh("box", "echo $(busybox id -u) $(cat ~/conf) >made; cat made"), "0 settings")
	h.fails(125, "install the uidmap package", "exec", "-u", "app", "box", "ls")
	h.sh("box", "busybox chmod 0 made")
	h.ok("cp", "box:made", t.TempDir())
	h.fails(1, "not permitted", "run", "--network", "none", "prlimit", "--pid", "1", "--nofile=3")
	h.ok("run", "--network", "none", "prlimit", "--nofile=30", "prlimit", "--pid", "1")
}

func TestRootlessCopesWithAMountBeneathUsr(t *testing.T) {
	onlyInVM(t, "user")
	h := newHost(t)
	// In namespaces of its own, the user can stand in for a root who mounted something there.
	output := hostShell(
		t,
		`NATIVESANDBOX_ROOT=$1 unshare --mount --map-current-user --keep-caps sh -ec '
		mount -t tmpfs tmpfs /usr/share/misc
		exec setpriv --ambient-caps=-all --inh-caps=-all "$0" run --network none sh -c "$1"' "$2" "$3"`,
		h.root,
		binDir+"/nativesandbox",
		"touch /usr/local/bin/mine && echo wrote; touch /usr/share/misc/mine 2>/dev/null || echo refused",
	)
	expect(t, "writes", output, "wrote\nrefused")
}

func TestRootlessIsRefusedWithoutDelegation(t *testing.T) {
	onlyInVM(t, "no-delegate")
	h := newHost(t)
	h.fails(1, "not delegated", "create", "box", "--network", "none")
	h.fails(125, "not delegated", "run", "true")
	if _, err := h.manager().Create(t.Context(), sandbox.Spec{Name: "box"}); !errors.Is(err, sandbox.ErrUnsupported) {
		t.Errorf("the Go API says %v", err)
	}
	if r := h.fails(1, "not ready", "doctor"); !strings.Contains(r.stdout, "Delegate=cpu memory pids") {
		t.Errorf("doctor does not give the fix: %v", r)
	}
	h.checkNoLeaks()
}

func TestSystemdUserManagerDelegatesAScope(t *testing.T) {
	onlyInVM(t, "systemd")
	manager := exec.CommandContext(t.Context(), "/lib/systemd/systemd", "--user")
	manager.Stderr = os.Stderr
	if err := manager.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = manager.Process.Kill() }()
	eventually(t, "systemd listens", func() bool {
		_, err := os.Stat(fmt.Sprintf("/run/user/%d/systemd/private", os.Geteuid()))
		return err == nil
	})
	h := newHost(t)
	h.limited("box", "memory.max", "67108864", "--memory", "64MiB")
	dirs := h.cgroups()
	if len(dirs) != 1 || !strings.HasSuffix(dirs[0], ".scope") {
		t.Errorf("cgroups: %q", dirs)
	}
	h.checkScopeStopsSoon()
	h.ok("create", "online")
	h.expectSlirpInAgentCgroup("online")
	h.ok("rm", "online")
	expect(t, "a memory hog", h.exec("box", "dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1").Reason, "oom")
	// A manager that is busy during the stop misses that the scope emptied.
	if err := manager.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(3*time.Second, func() { _ = manager.Process.Signal(syscall.SIGCONT) })
	h.ok("stop", "box")
	expect(t, "after a restart", h.sh("box", "cat /sys/fs/cgroup/pids.max"), "512")
	h.ok("rm", "box")
	h.checkNoLeaks()
}
