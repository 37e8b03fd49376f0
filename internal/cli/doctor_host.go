package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"golang.org/x/sys/unix"
)

func checkKernel(context.Context, *api.Service) (string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err == nil && (major < 5 || major == 5 && minor < 12) {
		return "", fmt.Errorf("kernel %s is too old; upgrade to Linux 5.12 or later", release)
	}
	return "Linux " + release, nil
}

func checkUserNamespaces(context.Context, *api.Service) (string, error) {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	fix := func(setting string) error {
		const command = "echo %s | sudo tee -a /etc/sysctl.d/60-nativesandbox.conf && sudo sysctl --system"
		return fmt.Errorf("they are turned off; run:\n  "+command, setting)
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

func checkUsers(context.Context, *api.Service) (string, error) {
	if err := userns.WhyOneID(); err != nil {
		return "", doctorWarning{fmt.Errorf("a sandbox has no user but root, since %w", err)}
	}
	return fmt.Sprintf("a sandbox has %d ids", userns.Count), nil
}

func checkCgroups(ctx context.Context, _ *api.Service) (string, error) {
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

// checkNetwork makes no bridge, so that doctor leaves the host's network alone.
func checkNetwork(context.Context, *api.Service) (string, error) {
	if err := errors.Join(netns.Check()...); err != nil {
		return "", doctorWarning{fmt.Errorf("only --network none is sure to work: %w", err)}
	}
	return "nothing stands in the way of --network bridge", nil
}
