package cgroup

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const mountPoint = "/sys/fs/cgroup"

var (
	controllersV1 = []string{"memory", "cpu", "cpuacct", "pids", "freezer"}
	controllersV2 = []string{"cpu", "memory", "pids"}
)

// Locate chooses where a group of this name goes, and changes nothing. That is a scope that systemd
// delegates. Without systemd it is, on v1, beneath the caller's own cgroups, and on v2 beneath the
// nearest ancestor that can have it.
func Locate(ctx context.Context, name string) (Group, error) {
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return Group{}, fmt.Errorf("cgroup name %q is not one path element", name)
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Group{}, unsupported("%w; use a kernel with cgroups, and mount /proc", err)
	}
	own, ownV2, err := cgroups.ParseCgroupFromReaderUnified(bytes.NewReader(membership))
	if err != nil {
		return Group{}, fmt.Errorf("read /proc/self/cgroup: %w", err)
	}
	if cgroups.Mode() == cgroups.Unified {
		if socket := systemdSocket(); socket != "" {
			return locateScope(ctx, socket, name)
		}
		return locateV2(mountPoint, ownV2, name)
	}
	if os.Geteuid() != 0 {
		return Group{}, unsupported("this host has cgroup v1, which only root can use; " +
			"run as root, or boot with systemd.unified_cgroup_hierarchy=1")
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	if err != nil {
		return Group{}, err
	}
	socket := systemdSocket()
	if socket == "" {
		return locateV1(mounts, own, name)
	}
	top, err := managerCgroup(ctx, socket)
	if err != nil {
		return Group{}, err
	}
	return locateScopeV1(mounts, own, top, name)
}

func locateV1(mounts []*mountinfo.Info, own map[string]string, name string) (Group, error) {
	group := Group{Dirs: map[string]string{}}
	for _, controller := range controllersV1 {
		for _, mount := range mounts {
			// In a container, a mount's root is often the container's cgroup.
			beneath, err := filepath.Rel(mount.Root, own[controller])
			hasController := slices.Contains(strings.Split(mount.VFSOptions, ","), controller)
			if err == nil && filepath.IsLocal(beneath) && hasController {
				group.Dirs[controller] = filepath.Join(mount.Mountpoint, beneath, name)
				break
			}
		}
		if group.Dirs[controller] == "" {
			return Group{}, unsupported("the %s controller is not mounted; "+
				"mount it at %s/%[1]s, or boot with cgroup_enable=%[1]s", controller, mountPoint)
		}
	}
	return group, nil
}

func locateV2(root, own, name string) (Group, error) {
	// A cgroup that holds a process, as the caller's does, cannot pass controllers on. The root is exempt.
	for ancestor := filepath.Dir(filepath.Join("/", own)); ; ancestor = filepath.Dir(ancestor) {
		dir := filepath.Join(root, ancestor)
		writable := unix.Access(dir, unix.W_OK) == nil
		if writable && len(missingControllers(dir, "cgroup.controllers")) == 0 && canBeParent(dir) {
			return Group{Dirs: map[string]string{Unified: filepath.Join(dir, name)}}, nil
		}
		if ancestor == "/" {
			break
		}
	}
	if missing := missingControllers(root, "cgroup.controllers"); len(missing) > 0 {
		return Group{}, unsupported("%s lacks the controllers %s; "+
			"take cgroup_disable off the kernel's command line, or have this container's engine delegate them",
			root, strings.Join(missing, ", "))
	}
	if os.Geteuid() != 0 {
		return Group{}, notDelegated()
	}
	return Group{}, unsupported("%s is read-only or holds processes, as in a container; "+
		"mount it writable and move its processes to a child: "+
		"mkdir %[1]s/init && xargs -rn1 <%[1]s/cgroup.procs >%[1]s/init/cgroup.procs", root)
}

func canBeParent(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); err != nil {
		return true // only the host's root has no type
	}
	processes, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	return err == nil && len(processes) == 0
}

// missingControllers returns the controllers that we need and a file does not list.
func missingControllers(dir, file string) []string {
	listed, _ := os.ReadFile(filepath.Join(dir, file))
	return slices.DeleteFunc(slices.Clone(controllersV2), func(controller string) bool {
		return slices.Contains(strings.Fields(string(listed)), controller)
	})
}

func notDelegated() error {
	return unsupported(`the cpu, memory and pids controllers are not delegated to uid %d; run this and log in again:
  sudo mkdir -p /etc/systemd/system/user@.service.d
  printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee /etc/systemd/system/user@.service.d/delegate.conf
  sudo systemctl daemon-reload
  sudo loginctl enable-linger %[1]d
  sudo systemctl restart user@%[1]d.service`, os.Geteuid())
}
