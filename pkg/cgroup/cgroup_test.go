package cgroup

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// The kernel's side of this package is tested in integration/. These are the hosts that a test cannot be.

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte(content), 0o644),
		); err != nil {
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
	group := Group{Dirs: map[string]string{Unified: dir}}
	limits := Limits{units.MiB(64), 0.5, 16}
	good := map[string]string{
		"work/memory.max":      "67108864\n",
		"work/memory.swap.max": "0\n",
		"work/cpu.max":         "50000 100000\n",
		"work/pids.max":        "16\n",
	}
	for file := range good {
		writeFiles(t, dir, good)
		if err := group.Verify(limits); err != nil {
			t.Fatal(err)
		}
		writeFiles(t, dir, map[string]string{file: "max\n"})
		wantRefusal(t, group.Verify(limits), file+" reads max")
	}
}

func TestSwapThatCannotBeCappedIsRefused(t *testing.T) {
	dir := t.TempDir()
	group := Group{Dirs: map[string]string{Unified: dir}}
	limits := Limits{units.MiB(64), 1, 16}
	const header = "Filename Type Size Used Priority\n"
	writeFiles(
		t,
		dir,
		map[string]string{
			"work/memory.max": "67108864",
			"work/cpu.max":    "100000 100000",
			"work/pids.max":   "16",
			"swaps":           header,
		},
	)
	defer func(path string) { swapsFile = path }(swapsFile)
	swapsFile = filepath.Join(dir, "swaps")
	if err := group.Verify(limits); err != nil {
		t.Errorf("with no swap: %v", err)
	}
	writeFiles(t, dir, map[string]string{"swaps": header + "/swapfile file 1048572 0 -2\n"})
	wantRefusal(t, group.Verify(limits), "swapaccount=1")
}

func TestV1GoesBeneathTheCallersOwnCgroups(t *testing.T) {
	const membership = "4:memory:/docker/c/a:b\n3:cpu,cpuacct:/user\n2:pids:/\n1:freezer:/\n0::/other\n"
	own, _, err := cgroups.ParseCgroupFromReaderUnified(strings.NewReader(membership))
	if err != nil {
		t.Fatal(err)
	}
	mounts := []*mountinfo.Info{
		{Root: "/elsewhere", Mountpoint: "/mnt", VFSOptions: "rw,memory"},
		{Root: "/docker/c", Mountpoint: "/cg/memory", VFSOptions: "rw,memory"},
		{Root: "/", Mountpoint: "/cg/cpu,cpuacct", VFSOptions: "rw,cpu,cpuacct"},
		{Root: "/", Mountpoint: "/cg/freezer", VFSOptions: "rw,freezer"},
		{Root: "/", Mountpoint: "/cg/pids", VFSOptions: "rw,pids"},
	}
	group, err := locateV1(mounts, own, "box")
	want := map[string]string{
		"memory":  "/cg/memory/a:b/box",
		"cpu":     "/cg/cpu,cpuacct/user/box",
		"cpuacct": "/cg/cpu,cpuacct/user/box",
		"pids":    "/cg/pids/box",
		"freezer": "/cg/freezer/box",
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
	for dir, controllers := range map[string]string{
		".": "cpu memory pids", "a": "cpu io memory pids", "a/b": "memory pids", "a/b/own": "",
	} {
		files[dir+"/cgroup.controllers"] = controllers
		files[dir+"/cgroup.type"] = "domain"
		files[dir+"/cgroup.procs"] = ""
	}
	writeFiles(t, root, files)
	group, err := locateV2(root, "/a/b/own", "box")
	if err != nil || group.Dirs[Unified] != root+"/a/box" {
		t.Errorf("got %v, %v", group.Dirs, err)
	}
	writeFiles(t, root, map[string]string{"cgroup.procs": "1\n"})
	_, err = locateV2(root, "/", "box")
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

func TestUsageIsTheSameOnV1AndV2(t *testing.T) {
	v1 := t.TempDir()
	writeFiles(t, filepath.Join(v1, Work), map[string]string{
		"memory.stat": "total_inactive_file 1000\ntotal_active_anon 10\n" +
			"total_inactive_anon 20\ntotal_unevictable 40\n",
		"memory.oom_control":        "oom_kill 0\n",
		"memory.usage_in_bytes":     "5000\n",
		"memory.max_usage_in_bytes": "6000\n",
		"memory.limit_in_bytes":     "8192\n",
		"memory.failcnt":            "0\n",
		"cpu.stat":                  "nr_periods 9\nnr_throttled 4\nthrottled_time 2000000\n",
		"cpuacct.stat":              "user 0\nsystem 0\n",
		"cpuacct.usage":             "7000000\n",
		"cpuacct.usage_percpu":      "7000000\n",
		"pids.current":              "3\n",
		"pids.max":                  "16\n",
	})
	v2 := t.TempDir()
	writeFiles(t, filepath.Join(v2, Work), map[string]string{
		"memory.stat":    "inactive_file 1000\nactive_anon 10\ninactive_anon 20\nunevictable 40\n",
		"memory.current": "5000\n",
		"cpu.stat":       "usage_usec 7000\nnr_periods 9\nnr_throttled 4\nthrottled_usec 2000\n",
		"pids.current":   "3\n",
		"pids.max":       "16\n",
	})
	want := Usage{
		Memory:           units.Bytes(4000),
		CPUTime:          7 * time.Millisecond,
		Periods:          9,
		ThrottledPeriods: 4,
		Throttled:        2 * time.Millisecond,
		Pids:             3,
	}
	for _, dirs := range []map[string]string{{"memory": v1, "cpu": v1, "cpuacct": v1, "pids": v1}, {Unified: v2}} {
		group := Group{Dirs: dirs}
		usage, pinned, err := group.measure()
		if err != nil || usage != want || pinned != 70 {
			t.Errorf("%v: %+v with %d pinned, %v", dirs, usage, pinned, err)
		}
		if err := os.RemoveAll(group.Path("pids", Work)); err != nil {
			t.Fatal(err)
		}
		if _, err := group.Usage(); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%v, once it has gone: %v", dirs, err)
		}
	}
}
