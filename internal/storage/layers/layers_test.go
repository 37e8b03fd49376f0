package layers

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a sandbox's one folder, with the kernel's own overlay as the judge of what layers show.
type machine struct {
	t      *testing.T
	dir    string
	image  string
	base   []Layer
	upper  string
	shown  string
	note   string
	random *rand.Rand

	rootless bool // the overlay has the options and the marks that it has without root
}

func (m *machine) newFolder() string {
	dir, err := os.MkdirTemp(m.dir, "")
	check(m.t, err)
	return dir
}

func (m *machine) folders(stack []Layer) (folders []string) {
	for _, layer := range stack {
		folders = append(folders, filepath.Join(m.dir, layer.ID, Files))
	}
	return append(folders, m.image)
}

// startFrom is what a fork does.
func (m *machine) startFrom(stack []Layer) {
	if m.shown != "" {
		check(m.t, unix.Unmount(m.shown, 0))
	}
	m.base, m.note = stack, ""
	m.upper, m.shown = m.newFolder(), m.newFolder()
	overlay := Overlay{Lower: m.folders(stack), Upper: m.upper, Work: m.newFolder(), Volatile: true}
	overlay.Rootless = m.rootless
	check(m.t, overlay.Mount(m.shown, 0))
}

func (m *machine) save() []Layer {
	upper, err := os.Open(m.upper)
	check(m.t, err)
	defer upper.Close()
	job := Job{Parts: []Part{{Name: "note", Base: m.base, Note: m.note}}, Stored: m.dir, Drafts: m.dir, Notes: m.dir}
	job.Rootless = m.rootless
	stacks, err := job.Run(m.t.Context(), []*os.File{upper}, func() {})
	check(m.t, err)
	m.note = filepath.Join(m.dir, "note")
	return stacks["note"]
}

// path picks from few names, so that the changes meet each other.
func (m *machine) path(top string) string {
	for range 1 + m.random.IntN(3) {
		top = filepath.Join(top, string(rune('a'+m.random.IntN(3))))
	}
	return top
}

// change ignores errors, since many of the random changes make no sense.
func (m *machine) change(top string) {
	path := m.path(top)
	switch m.random.IntN(10) {
	case 0, 1, 2:
		_ = os.MkdirAll(path, 0o755)
	case 3, 4:
		_ = os.Remove(path + "-file")
		_ = os.WriteFile(path+"-file", fmt.Append(nil, m.random.Int()), 0o644)
	case 5:
		_ = os.RemoveAll(filepath.Join(path, []string{"", "a-file", "b-file"}[m.random.IntN(3)]))
	case 6, 7:
		_ = unix.Rename(path, m.path(top))
	case 8:
		_ = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, m.path(top)+"-file", unix.RENAME_EXCHANGE)
	case 9:
		_ = os.Chmod(path, 0o700+fs.FileMode(m.random.IntN(0o100)))
	}
}

func (m *machine) list(top string) string {
	var lines []string
	check(m.t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != top {
			content, _ := os.ReadFile(path)
			lines = append(lines, fmt.Sprint(path[len(top):], " ", info.Mode(), " ", string(content)))
		}
		return err
	}))
	return strings.Join(lines, "\n")
}

func TestLayersShowWhatTheOverlayThatWasSavedDid(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("this test needs root")
	}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := &machine{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(seed, 0)), rootless: seed >= 6}
			runtime.LockOSThread() // for good, so that its mounts end with the test
			check(t, unix.Unshare(unix.CLONE_NEWNS))
			check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
			check(t, unix.Mount("tmpfs", m.dir, "tmpfs", 0, "size=256m"))
			defer func() { check(t, unix.Unmount(m.dir, unix.MNT_DETACH)) }()
			m.image = m.newFolder()
			for range 100 {
				m.change(m.image)
			}
			m.startFrom(nil)
			for round := range 120 {
				for range m.random.IntN(12) {
					m.change(m.shown)
				}
				stack := m.save()
				view := m.newFolder()
				check(t, Overlay{Lower: m.folders(stack), Rootless: m.rootless}.Mount(view, 0))
				if got, want := m.list(view), m.list(m.shown); got != want || len(stack) > MaxStack {
					t.Fatalf("round %d: %d layers show\n%s\nand not\n%s", round, len(stack), got, want)
				}
				check(t, unix.Unmount(view, 0))
				if m.random.IntN(3) == 0 {
					m.startFrom(stack)
				}
			}
		})
	}
}

func TestTheNamesOfOneFileStayInOneLayer(t *testing.T) {
	dir, store := t.TempDir(), t.TempDir()
	check(t, errors.Join(
		os.Mkdir(dir+"/old", 0o755),
		os.WriteFile(dir+"/large", make([]byte, 4<<20), 0o644),
		os.WriteFile(dir+"/file", nil, 0o644),
		os.Link(dir+"/file", dir+"/old/file"),
	))
	m := &machine{t: t, dir: store, upper: dir}
	m.save()
	check(t, os.Rename(dir+"/old", dir+"/new"))
	top := m.folders(m.save())[0]
	one, oneErr := os.Stat(top + "/file")
	other, otherErr := os.Stat(top + "/new/file")
	check(t, errors.Join(oneErr, otherErr))
	if _, err := os.Stat(top + "/large"); err == nil || !os.SameFile(one, other) {
		t.Error("the link is broken, or all was copied again")
	}
}

func TestADamagedNoteCostsOnlyAWholeCopy(t *testing.T) {
	m := &machine{t: t, dir: t.TempDir(), upper: t.TempDir()}
	check(t, os.WriteFile(m.upper+"/file", nil, 0o644))
	first := m.save()
	if again := m.save(); !slices.Equal(again, first) {
		t.Errorf("with no change, %v became %v", first, again)
	}
	check(t, os.Truncate(m.note, 150))
	second := m.save()
	if _, err := os.Stat(m.folders(second)[0] + "/file"); err != nil || len(second) != 1 || second[0] == first[0] {
		t.Errorf("got %v: %v", second, err)
	}
}

func TestMergingSparesALargeLayer(t *testing.T) {
	first, end := cheapestRun([]Layer{{Bytes: 1 << 30}, {Bytes: 10}, {Bytes: 10}, {Bytes: 10}, {Bytes: 1 << 30}})
	if first != 1 || end != 4 {
		t.Errorf("it merges %d to %d", first, end)
	}
}
