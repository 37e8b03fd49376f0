package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// cgroupFolder stands in for the workloads' cgroup with plain files. The kernel's side is tested in integration/.
type cgroupFolder struct {
	*cgroups
	t   *testing.T
	dir string
}

const (
	v1 = false
	v2 = true
)

func newCgroupFolder(t *testing.T, unified bool) cgroupFolder {
	folder := cgroupFolder{t: t, dir: t.TempDir()}
	var hierarchy agentproto.Cgroup
	if !unified {
		hierarchy.Controllers = []string{"memory", "pids", "cpuacct", "freezer"}
	}
	folder.write("pause", "")
	files := []*os.File{open(t, folder.dir, os.O_RDONLY)}
	pauseFile := open(t, filepath.Join(folder.dir, "pause"), os.O_RDWR)
	folder.cgroups = newCgroups([]agentproto.Cgroup{hierarchy}, files, pauseFile)
	return folder
}

func open(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func (f cgroupFolder) write(name, content string) {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f cgroupFolder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}

// command is the cgroup whose files are beneath "job".
func (f cgroupFolder) command() *commandCgroup {
	return &commandCgroup{cgroups: f.cgroups, name: "job"}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestEachCommandGetsACgroupAndASpareIsMadeOnlyAfterTheSecond(t *testing.T) {
	folder := newCgroupFolder(t, v2)
	for i, name := range []string{"exec-1", "exec-2", "exec-3"} {
		expect(t, name+" is made ahead", folder.has(name), i == 2)
		group, err := folder.take()
		if err != nil {
			t.Fatal(err)
		}
		expect(t, "name", group.name, name)
		expect(t, name+" exists in use", folder.has(name), true)
		group.release()
		expect(t, name+" exists after use", folder.has(name), false)
	}
}

func TestACgroupThatCannotBeEnteredIsNotLeftBehind(t *testing.T) {
	folder := newCgroupFolder(t, v1) // a plain folder gets no tasks file
	if _, err := folder.take(); err == nil {
		t.Fatal("no error")
	}
	expect(t, "left behind", folder.has("exec-1"), false)
}
