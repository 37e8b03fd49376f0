package cgroup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"github.com/moby/sys/mountinfo"
)

// systemdSocket returns the socket of the caller's service manager, or "" if it has none.
func systemdSocket() string {
	socket := "/run/systemd/private"
	if uid := os.Geteuid(); uid != 0 {
		socket = fmt.Sprintf("/run/user/%d/systemd/private", uid)
	}
	if _, err := os.Stat(socket); err != nil {
		return ""
	}
	return socket
}

// dialSystemd needs no message bus, which a user's session may lack.
func dialSystemd(ctx context.Context, socket string) (*systemd.Conn, error) {
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial("unix:path="+socket, dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	})
	if err != nil {
		return nil, unsupported("reach systemd at %s: %w; "+
			"check it with `systemctl status`, with --user unless you are root", socket, err)
	}
	return manager, nil
}

const systemSlice = "system.slice"

func slice() string {
	if os.Geteuid() == 0 {
		return systemSlice
	}
	return "user.slice"
}

// stopTimeout is how long systemd waits between SIGTERM and SIGKILL when it stops a scope, as at shutdown.
// A supervisor may ignore SIGTERM, and would hold the host up for the default of 90 seconds.
const stopTimeout = 3 * time.Second

// managerCgroup returns the cgroup beneath which the service manager keeps its slices.
func managerCgroup(ctx context.Context, socket string) (string, error) {
	manager, err := dialSystemd(ctx, socket)
	if err != nil {
		return "", err
	}
	defer manager.Close()
	property, err := manager.GetUnitTypePropertyContext(ctx, "-.slice", "Slice", "ControlGroup")
	if err != nil {
		return "", fmt.Errorf("ask systemd for its cgroup: %w", err)
	}
	top, _ := property.Value.Value().(string)
	return top, nil
}

func locateScope(ctx context.Context, socket, name string) (Group, error) {
	top, err := managerCgroup(ctx, socket)
	if err != nil {
		return Group{}, err
	}
	if os.Geteuid() != 0 && len(missingControllers(filepath.Join(mountPoint, top), "cgroup.controllers")) > 0 {
		return Group{}, notDelegated()
	}
	scope := name + ".scope"
	dir := filepath.Join(mountPoint, top, slice(), scope)
	return Group{Dirs: map[string]string{Unified: dir}, Scope: scope}, nil
}

// locateScopeV1 puts the group in a scope beneath top, the manager's cgroup. In the caller's unit it
// would end with that unit, and systemd would be free to move its processes out of their limits.
func locateScopeV1(mounts []*mountinfo.Info, own map[string]string, top, name string) (Group, error) {
	parents := map[string]string{}
	for _, controller := range controllersV1 {
		parents[controller] = filepath.Join("/", top, systemSlice)
	}
	parents["freezer"] = own["freezer"] // systemd leaves that hierarchy alone
	scope := name + ".scope"
	group, err := locateV1(mounts, parents, scope)
	if err != nil {
		return Group{}, err
	}
	group.Scope = scope
	return group, nil
}

// startScope has systemd make the group's folder.
func (g Group) startScope(ctx context.Context, supervisor int) error {
	manager, err := dialSystemd(ctx, systemdSocket())
	if err != nil {
		return err
	}
	defer manager.Close()
	done := make(chan string, 1)
	_, err = manager.StartTransientUnitContext(ctx, g.Scope, "fail", []systemd.Property{
		systemd.PropDescription("nativesandbox"), systemd.PropSlice(slice()), systemd.PropPids(uint32(supervisor)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(^uint64(0))},
		{Name: "TimeoutStopUSec", Value: dbus.MakeVariant(uint64(stopTimeout.Microseconds()))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done)
	if err == nil {
		select {
		case result := <-done:
			if result != "done" {
				err = fmt.Errorf("its job ended as %q", result)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err != nil {
		return unsupported("start %s: %w; systemd's journal says why", g.Scope, err)
	}
	if !g.IsUnified() {
		return nil // on v1 a cgroup may have both processes and children
	}
	if err := g.makeFolders(); err != nil {
		return err
	}
	return write(g.Path(Unified, Agent, "cgroup.procs"), strconv.Itoa(supervisor))
}

// stopScope frees the scope's name. Left to itself, systemd can miss that a scope emptied just before its folder went.
// Errors mean that the scope or its manager has gone already.
func (g Group) stopScope(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	manager, err := dialSystemd(ctx, systemdSocket())
	if err != nil {
		return
	}
	defer manager.Close()
	done := make(chan string, 1)
	if _, err := manager.StopUnitContext(ctx, g.Scope, "replace", done); err == nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
