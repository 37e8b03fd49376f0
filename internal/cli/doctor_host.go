package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

func doctorChecks() []doctorCheck {
	return []doctorCheck{
		{Name: "kernel", Run: checkKernel, Vital: true},
		{Name: "user namespaces", Run: checkUserNamespaces, Vital: true},
		{Name: "cgroups", Run: checkCgroups, Vital: true},
		{Name: "isolation", Run: checkIsolation, Vital: true},
		{Name: "memory", Run: checkMemory},
		{Name: "pids", Run: checkPids},
		{Name: "cpus", Run: checkCPUs},
		{Name: "network", Run: checkNetwork},
		{Name: "javascript", Run: checkJavaScript},
	}
}

func checkKernel(context.Context, *sandbox.Manager) (string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 12) {
		return "", fmt.Errorf("kernel %s is too old; upgrade to Linux 5.12 or later", release)
	}
	return "Linux " + release, nil
}

func checkUserNamespaces(context.Context, *sandbox.Manager) (string, error) {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	fix := func(setting string) error {
		return fmt.Errorf("they are turned off; run:\n  echo %s | sudo tee -a /etc/sysctl.d/60-nativesandbox.conf && sudo sysctl --system", setting)
	}
	switch {
	case sysctl("user.max_user_namespaces") == "":
		return "", errors.New("the kernel lacks them; use one with CONFIG_USER_NS")
	case sysctl("user.max_user_namespaces") == "0":
		return "", fix("user.max_user_namespaces=28633")
	case os.Geteuid() == 0:
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		return "", fix("kernel.unprivileged_userns_clone=1")
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "allowed", checkAppArmor()
	}
	return "allowed", nil
}

func checkCgroups(ctx context.Context, _ *sandbox.Manager) (string, error) {
	group, err := cgroup.Locate(ctx, "nativesandbox")
	switch parent := filepath.Dir(group.Path("memory")); {
	case err != nil:
		return "", err
	case group.Scope != "" && !group.IsUnified():
		return "v1, in scopes of systemd", nil
	case group.Scope != "":
		return "v2, in scopes of systemd beneath " + parent, nil
	case group.IsUnified():
		return "v2, beneath " + parent, nil
	}
	return "v1, beneath the caller's own", nil
}

// probe runs a script in a throwaway sandbox, whose limits Temporary has read back. Each script ends by itself.
func probe(ctx context.Context, m *sandbox.Manager, spec sandbox.Spec, timeout time.Duration, script string) (result sandbox.Result, output string, stats sandbox.Stats, err error) {
	spec.Network = sandbox.NetworkNone
	sb, err := m.Temporary(ctx, spec)
	if err != nil {
		return result, "", stats, err
	}
	var out cappedBuffer
	if result, err = sb.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", script}, Stdout: &out, Stderr: &out, Timeout: timeout}); err == nil {
		stats, err = sb.Stats(ctx)
	}
	return result, strings.TrimSpace(string(out.kept)), stats, errors.Join(err, sb.Remove(context.WithoutCancel(ctx)))
}

func notEnforced(what string, result sandbox.Result, output string) error {
	return fmt.Errorf("%s (%s with status %d, saying %.200q); do not run untrusted code here, and use a stock Linux kernel", what, result.Reason, result.ExitCode, output)
}

func checkIsolation(ctx context.Context, m *sandbox.Manager) (string, error) {
	result, output, _, err := probe(ctx, m, sandbox.Spec{}, time.Minute, "cat /proc/self/status")
	if err != nil {
		return "", err
	}
	for _, line := range []string{"CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
		if !strings.Contains(output, line) {
			return "", notEnforced(fmt.Sprintf("a workload's status lacks %q", line), result, output)
		}
	}
	return "a workload has no capabilities, no new privileges and a seccomp filter", nil
}

func checkMemory(ctx context.Context, m *sandbox.Manager) (string, error) {
	result, output, _, err := probe(ctx, m, sandbox.Spec{Memory: units.MiB(32)}, time.Minute, "exec dd if=/dev/zero of=/dev/null bs=64M count=1")
	if err == nil && result.Reason != sandbox.ReasonOOM {
		err = notEnforced("a process that took 64MiB outlived a limit of 32MiB", result, output)
	}
	return "a process that took 64MiB was killed at a limit of 32MiB", err
}

func checkPids(ctx context.Context, m *sandbox.Manager) (string, error) {
	result, output, stats, err := probe(ctx, m, sandbox.Spec{Pids: 4}, 3*time.Second, "for i in 1 2 3 4 5 6; do sleep 9 & done")
	if err == nil && (!result.PidsLimitHit || stats.Pids > 4) {
		err = notEnforced("7 processes were not stopped by a limit of 4", result, output)
	}
	return "a fork loop was stopped at a limit of 4", err
}

func checkCPUs(ctx context.Context, m *sandbox.Manager) (string, error) {
	result, output, stats, err := probe(ctx, m, sandbox.Spec{CPUs: 0.02}, 500*time.Millisecond, "i=0; while [ $((i+=1)) -lt 3000000 ]; do :; done")
	if err == nil && stats.ThrottledPeriods == 0 {
		err = notEnforced("a busy loop was not throttled at 0.02 cpus", result, output)
	}
	return fmt.Sprintf("a busy loop at 0.02 cpus was throttled in %d of %d periods", stats.ThrottledPeriods, stats.Periods), err
}

// checkNetwork makes no bridge, so that doctor leaves the host's network alone.
func checkNetwork(context.Context, *sandbox.Manager) (string, error) {
	if err := errors.Join(netns.Check()...); err != nil {
		return "", doctorWarning{fmt.Errorf("only --network none is sure to work: %w", err)}
	}
	return "nothing stands in the way of --network bridge", nil
}
