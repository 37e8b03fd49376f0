//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// These tests are about how a sandbox gets on with the rest of its host.

func TestKernelGivesASandboxOnlyAShareOfTheCallersQuotas(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--pids", "4096")
	shareOf := func(sysctl string) int {
		whole, err := strconv.Atoi(strings.TrimSpace(readFile(t, sysctl)))
		succeed(t, err)
		if got := h.ok("exec", "box", "cat", sysctl); got != fmt.Sprint(whole/8) {
			t.Fatalf("%s is %s inside, and %d outside", sysctl, got, whole)
		}
		return whole / 8
	}
	shareOf("/proc/sys/user/max_inotify_watches")
	instances := shareOf("/proc/sys/user/max_inotify_instances")

	// Each tail takes one, or says that it could not.
	const tails = "touch file refused; for i in $(seq %d); do tail -f file >/dev/null 2>>refused & done"
	h.sh("box", fmt.Sprintf(tails, instances+1))
	eventually(t, "one is refused", func() bool { return strings.Contains(h.sh("box", "cat refused"), "inotify") })
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	succeed(t, err)
	unix.Close(fd)

	for flag, resource := range map[string]int{"-i": unix.RLIMIT_SIGPENDING, "-q": unix.RLIMIT_MSGQUEUE} {
		var own unix.Rlimit
		succeed(t, unix.Getrlimit(resource, &own))
		expect(t, "ulimit "+flag, h.ok("exec", "box", "bash", "-c", "ulimit -H "+flag), fmt.Sprint(own.Cur/8))
	}
}

// createWithOOMScore creates a sandbox from a caller that has this oom_score_adj.
func (h *host) createWithOOMScore(score string, flags string) {
	h.t.Helper()
	hostShell(h.t, `echo "$1" >/proc/self/oom_score_adj; "$2" --root "$3" create box --network none $4`,
		score, binDir+"/nativesandbox", h.root, flags)
}

func TestWorkloadsInheritARaisedOOMScore(t *testing.T) {
	h := newHost(t)
	h.createWithOOMScore("500", "")
	expect(t, "score", h.sh("box", "cat /proc/self/oom_score_adj"), "500")
}

func TestKernelKillsTheHogOfACallerThatIsExempt(t *testing.T) {
	onlyInVM(t, "root") // a negative score takes CAP_SYS_RESOURCE, which a container lacks
	h := newHost(t)
	h.createWithOOMScore("-1000", "--memory 32MiB")
	expect(t, "limit", h.sh("box", "cat /sys/fs/cgroup/memory.max"), "33554432")
	score := h.sh("box", "echo -1000 >/proc/self/oom_score_adj; cat /proc/self/oom_score_adj")
	if score != "0" {
		t.Fatalf("a workload that asks to be exempt has the score %s", score)
	}
	expect(t, "a hog", h.exec("box", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1").Reason, "oom")
}

// checkScopeStopsSoon is for a test that runs a systemd user manager, and has one sandbox.
func (h *host) checkScopeStopsSoon() {
	h.t.Helper()
	timeout := hostShell(h.t, `systemctl --user show --value -p TimeoutStopUSec "$1"`, filepath.Base(h.cgroups()[0]))
	expect(h.t, "how long systemd waits for the scope at shutdown", timeout, "3s")
}

func TestDoctorsAppArmorProfileCoversEveryInstalledProgram(t *testing.T) {
	require(t, os.Geteuid() == 0, "root")
	// The mount namespace gets an installation, and the switch of an Ubuntu kernel.
	const staged = `mount -t tmpfs -o mode=755 tmpfs /dev/shm; cd /dev/shm
		mkdir -p -m 755 "my apps" "my apps"/{bin,libexec,libexec/nativesandbox} links; install -d -o 65534 home
		install "$1/nativesandbox" "my apps/bin"
		install "$1/nativesandbox-launcher" "my apps/libexec/nativesandbox"
		ln -s "/dev/shm/my apps/bin/nativesandbox" links/nativesandbox
		mount -t tmpfs -o mode=755 tmpfs /proc/sys/kernel
		umask 022; echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
		setpriv --reuid 65534 --regid 65534 --clear-groups env -i links/nativesandbox --root /dev/shm/home/state doctor`
	output, _ := exec.Command("unshare", "--mount", "bash", "-ec", staged, "bash", binDir).CombinedOutput()

	profiles := regexp.MustCompile(`profile \S+ "(.*)" flags=\(unconfined\)`).FindAllStringSubmatch(string(output), -1)
	for _, program := range []string{
		"bin/nativesandbox", "libexec/nativesandbox/nativesandbox-launcher", "libexec/nativesandbox/nativesandbox-full",
	} {
		covers := func(profile []string) bool {
			matched, _ := filepath.Match(profile[1], "/dev/shm/my apps/"+program)
			return matched
		}
		if !slices.ContainsFunc(profiles, covers) {
			t.Errorf("no profile covers %s:\n%s", program, output)
		}
	}
	expect(t, "a word for Go programs", strings.Contains(string(output), "Go program"), true)
}
