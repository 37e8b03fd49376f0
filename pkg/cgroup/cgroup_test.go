package cgroup

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// The kernel's side of this package is tested in integration/. These are the hosts that a test cannot be.

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal that says %q", err, text)
	}
}

func TestVerifyRefusesALimitThatDidNotTake(t *testing.T) {
	dir := t.TempDir()
	group, limits := Group{Dirs: map[string]string{Unified: dir}}, Limits{units.MiB(64), 0.5, 16}
	good := map[string]string{"work/memory.max": "67108864\n", "work/memory.swap.max": "0\n", "work/cpu.max": "50000 100000\n", "work/pids.max": "16\n"}
	for file := range good {
		writeFiles(t, dir, good)
		if err := group.Verify(limits); err != nil {
			t.Fatal(err)
		}
		writeFiles(t, dir, map[string]string{file: "max\n"})
		wantRefusal(t, group.Verify(limits), file+" reads max")
	}
}

// C4.
func TestSwapThatCannotBeCappedIsRefused(t *testing.T) {
	dir := t.TempDir()
	group, limits := Group{Dirs: map[string]string{Unified: dir}}, Limits{units.MiB(64), 1, 16}
	const header = "Filename Type Size Used Priority\n"
	writeFiles(t, dir, map[string]string{"work/memory.max": "67108864", "work/cpu.max": "100000 100000", "work/pids.max": "16", "swaps": header})
	defer func(path string) { swapsFile = path }(swapsFile)
	swapsFile = filepath.Join(dir, "swaps")
	if err := group.Verify(limits); err != nil {
		t.Errorf("with no swap: %v", err)
	}
	writeFiles(t, dir, map[string]string{"swaps": header + "/swapfile file 1048572 0 -2\n"})
	wantRefusal(t, group.Verify(limits), "swapaccount=1")
}

func TestV1GoesBeneathTheCallersOwnCgroups(t *testing.T) {
	own := parseMembership("4:memory:/docker/c/a:b\n3:cpu,cpuacct:/user\n2:pids:/\n1:freezer:/\n0::/other\n")
	mounts := []*mountinfo.Info{
		{Root: "/elsewhere", Mountpoint: "/mnt", VFSOptions: "rw,memory"},
		{Root: "/docker/c", Mountpoint: "/cg/memory", VFSOptions: "rw,memory"},
		{Root: "/", Mountpoint: "/cg/cpu,cpuacct", VFSOptions: "rw,cpu,cpuacct"},
		{Root: "/", Mountpoint: "/cg/freezer", VFSOptions: "rw,freezer"},
		{Root: "/", Mountpoint: "/cg/pids", VFSOptions: "rw,pids"},
	}
	group, err := locateV1(mounts, own, "box")
	want := map[string]string{
		"memory": "/cg/memory/a:b/box", "cpu": "/cg/cpu,cpuacct/user/box", "cpuacct": "/cg/cpu,cpuacct/user/box", "pids": "/cg/pids/box", "freezer": "/cg/freezer/box",
	}
	if err != nil || !maps.Equal(group.Dirs, want) || len(group.Folders()) != 4 {
		t.Errorf("got %v, %v", group.Dirs, err)
	}
	_, err = locateV1(mounts[:4], own, "box")
	wantRefusal(t, err, "the pids controller is not mounted")
}

func TestV2GoesBeneathTheNearestAncestorThatCanHaveIt(t *testing.T) {
	root := t.TempDir()
	files := map[string]string{}
	for dir, controllers := range map[string]string{".": "cpu memory pids", "a": "cpu io memory pids", "a/b": "memory pids", "a/b/own": ""} {
		files[dir+"/cgroup.controllers"], files[dir+"/cgroup.type"], files[dir+"/cgroup.procs"] = controllers, "domain", ""
	}
	writeFiles(t, root, files)
	if group, err := locateV2(root, "/a/b/own", "box"); err != nil || group.Dirs[Unified] != root+"/a/box" {
		t.Errorf("got %v, %v", group.Dirs, err)
	}
	writeFiles(t, root, map[string]string{"cgroup.procs": "1\n"})
	_, err := locateV2(root, "/", "box")
	wantRefusal(t, err, "")
	writeFiles(t, root, map[string]string{"cgroup.controllers": "cpu pids"})
	_, err = locateV2(root, "/", "box")
	wantRefusal(t, err, "lacks the controllers memory")
}

func TestV1WithSystemdGoesInAScopeOfItsOwn(t *testing.T) {
	const session = "/user.slice/session-1.scope"
	own := map[string]string{"memory": session, "cpu": session, "cpuacct": session, "pids": session, "freezer": "/"}
	mounts := []*mountinfo.Info{
		{Root: "/", Mountpoint: "/cg/memory", VFSOptions: "rw,memory"},
		{Root: "/", Mountpoint: "/cg/cpu,cpuacct", VFSOptions: "rw,cpu,cpuacct"},
		{Root: "/", Mountpoint: "/cg/freezer", VFSOptions: "rw,freezer"},
		{Root: "/", Mountpoint: "/cg/pids", VFSOptions: "rw,pids"},
	}
	group, err := locateScopeV1(mounts, own, "", "box")
	want := []string{
		"/cg/cpu,cpuacct/system.slice/box.scope", "/cg/freezer/box.scope",
		"/cg/memory/system.slice/box.scope", "/cg/pids/system.slice/box.scope",
	}
	if err != nil || !slices.Equal(group.Folders(), want) || group.Scope != "box.scope" {
		t.Errorf("got %+v, %v", group, err)
	}
}
