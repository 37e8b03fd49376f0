package confined

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func tempDir(t *testing.T) string { return must(filepath.EvalSymlinks(t.TempDir())) }

// newRoot returns a root, its path on the host, and a folder outside it that holds "secret".
func newRoot(t *testing.T) (root Root, dir, outside string) {
	dir, outside = tempDir(t), tempDir(t)
	root = Root{Dir: must(os.Open(dir)), UID: os.Geteuid(), GID: os.Getegid()}
	if root.UID == 0 {
		root.UID, root.GID = 1<<30, 1<<30
	}
	// The sandbox's ids may use all of outside, so that only confinement keeps them away.
	check(t, os.Chown(dir, root.UID, root.GID), os.WriteFile(outside+"/secret", []byte("secret"), 0o666),
		os.Chmod(outside+"/secret", 0o666), os.Chmod(outside, 0o777), os.Chmod(filepath.Dir(outside), 0o755))
	t.Cleanup(func() {
		root.Dir.Close()
		left := must(os.ReadDir(outside))
		if len(left) != 1 || text(outside+"/secret") != "secret" {
			t.Errorf("the folder outside was changed: %v", left)
		}
	})
	return root, dir, outside
}

func text(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func read(root Root, name string) (string, error) {
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func write(root Root, name, content string) error {
	return root.Write(context.Background(), name, strings.NewReader(content))
}

func copyOut(root Root, source, target string) ([]Skipped, error) {
	return Copy{
		From:   root,
		To:     Host{},
		Source: source,
		Target: target,
		Name:   filepath.Base(source),
	}.Run(
		context.Background(),
	)
}

func copyIn(root Root, source, target string) error {
	_, err := Copy{
		From:   Host{},
		To:     root,
		Source: source,
		Target: target,
		Name:   filepath.Base(source),
	}.Run(
		context.Background(),
	)
	return err
}

func TestFileCalls(t *testing.T) {
	root, dir, _ := newRoot(t)
	check(
		t,
		write(root, "/a/b c/é", "long text"),
		write(root, "/a/b c/é", "short"),
		root.Mkdir("/a/d/e"),
		root.Mkdir("/a"),
		os.Symlink("/a/b c", dir+"/a/link"),
	)
	if got := must(read(root, "/a/link/../link/é")); got != "short" {
		t.Errorf("read %q", got)
	}
	entry := must(root.Stat("/a/link/é"))
	if entry.Mode() != 0o644 || int(entry.Sys().(*syscall.Stat_t).Uid) != root.UID {
		t.Errorf("got %+v", entry.FileInfo)
	}
	list := must(root.ReadDir("/a", 3))
	if len(list) != 3 || list[0].Name() != "b c" || list[2].Link != "/a/b c" {
		t.Errorf("listed %v", list)
	}
	_, tooMany := root.ReadDir("/a", 2)
	_, missing := read(root, "/none")
	_, folder := read(root, "/a")
	for i, pair := range [][2]error{
		{tooMany, ErrTooLarge}, {missing, fs.ErrNotExist}, {folder, unix.EISDIR}, {write(root, "/a", ""), unix.EISDIR},
		{root.Mkdir("/a/b c/é"), unix.ENOTDIR}, {root.Remove(t.Context(), "/a/d", false), unix.ENOTEMPTY},
		{root.Remove(t.Context(), "/", true), fs.ErrInvalid}, {root.Remove(t.Context(), "/a/..", true), fs.ErrInvalid},
	} {
		if !errors.Is(pair[0], pair[1]) {
			t.Errorf("call %d gave %v, want %v", i, pair[0], pair[1])
		}
	}
	check(t, root.Remove(t.Context(), "/a/link", true))
	must(read(root, "/a/b c/é"))
	if check(t, root.Remove(t.Context(), "/a/", true)); len(must(root.ReadDir("/", 9))) != 0 {
		t.Error("the tree is still there")
	}
}

func TestPlantedLinksLeadNowhere(t *testing.T) {
	root, dir, outside := newRoot(t)
	source := tempDir(t)
	check(t, os.Symlink(outside, dir+"/absolute"), os.Symlink("../"+filepath.Base(outside), dir+"/relative"),
		os.Symlink(outside+"/secret", dir+"/secret"), os.WriteFile(source+"/secret", []byte("evil"), 0o644))
	for _, way := range []string{"/absolute", "/relative", "/../" + filepath.Base(outside), ""} {
		if got, err := read(root, way+"/secret"); err == nil {
			t.Errorf("read %q by way of %s", got, way)
		}
		if _, err := copyOut(root, way+"/secret", tempDir(t)); err == nil {
			t.Errorf("copied out by way of %s", way)
		}
	}
	for _, way := range []string{"/absolute", "/relative", "/../" + filepath.Base(outside), ""} {
		// Each may fail or land inside the root; the clean-up checks what matters.
		_, _, _, _ = write(
			root,
			way+"/secret",
			"evil",
		), root.Mkdir(
			way+"/new",
		), copyIn(
			root,
			source+"/secret",
			way+"/",
		), root.Remove(
			t.Context(),
			way+"/secret",
			true,
		)
	}
}

func TestSwappingAFolderForALinkGainsNothing(t *testing.T) {
	root, dir, outside := newRoot(t)
	source, out := tempDir(t), tempDir(t)
	check(
		t,
		write(root, "/top/a/secret", "inside"),
		os.Symlink(outside, dir+"/top/b"),
		os.MkdirAll(source+"/top/a", 0o755),
		os.WriteFile(source+"/top/a/secret", []byte("inside"), 0o644),
	)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Microsecond):
				_ = unix.Renameat2(unix.AT_FDCWD, dir+"/top/a", unix.AT_FDCWD, dir+"/top/b", unix.RENAME_EXCHANGE)
			}
		}
	}()
	for range 300 {
		got, _ := read(root, "/top/a/secret")
		_, _ = write(root, "/top/a/secret", "inside"), copyIn(root, source+"/top", "/")
		_, _ = copyOut(root, "/top", out)
		if got == "secret" || text(out+"/top/a/secret") == "secret" || text(out+"/top/b/secret") == "secret" {
			t.Error("the secret was read")
			break
		}
	}
	close(stop)
	<-stopped
}

func TestSpecialFilesAreNeverOpened(t *testing.T) {
	root, dir, _ := newRoot(t)
	check(t, unix.Mkfifo(dir+"/fifo", 0o666))
	whole := Root{Dir: must(os.Open("/")), UID: os.Geteuid(), GID: os.Getegid()}
	defer whole.Dir.Close()
	_, fifo := read(root, "/fifo")
	_, copied := copyOut(root, "/fifo", tempDir(t))
	_, device := read(whole, "/dev/zero")
	_, proc := read(whole, "/proc/version")
	for i, err := range []error{fifo, write(root, "/fifo", ""), copied, device, proc} {
		if !errors.Is(err, ErrSpecial) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestCallsHaveOnlyTheSandboxsRights(t *testing.T) {
	root, dir, _ := newRoot(t)
	check(t, os.WriteFile(dir+"/closed", nil, 0))
	if _, err := read(root, "/closed"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	if os.Geteuid() == 0 {
		must(os.ReadFile(dir + "/closed")) // and the caller keeps its own
	}
}

func TestCopyRoundTrip(t *testing.T) {
	root, dir, _ := newRoot(t)
	source, out, then := tempDir(t)+"/project", tempDir(t), time.Unix(1e9, 0)
	check(
		t,
		os.MkdirAll(source+"/sub/empty", 0o755),
		os.WriteFile(source+"/run", []byte("#!"), 0o700),
		os.Chmod(source+"/run", 0o700|fs.ModeSetuid|fs.ModeSetgid),
		os.Link(
			source+"/run",
			source+"/sub/same",
		),
		os.Symlink("../run", source+"/sub/link"),
		os.Symlink("/etc/passwd", source+"/leak"),
		os.WriteFile(source+"/sparse", []byte("start"), 0o644),
		os.Truncate(source+"/sparse", 1<<36),
		os.Chtimes(source+"/run", then, then),
		os.Chtimes(source+"/sub", then, then),
	)
	check(
		t,
		copyIn(root, source, "/made/here"),
		os.Chmod(dir+"/made/here/run", 0o700|fs.ModeSetuid),
		unix.Mkfifo(dir+"/made/here/fifo", 0o666),
	)
	if link := must(root.Stat("/made/here/leak")).Link; link != "/etc/passwd" {
		t.Errorf("the link that went in leads to %q", link)
	}
	for range 2 { // the second time over the first
		skipped := must(copyOut(root, "/made/here", out))
		if len(skipped) != 2 || skipped[0].Path != "/made/here/fifo" || skipped[1].Path != "/made/here/leak" {
			t.Errorf("skipped %v", skipped)
		}
		run, sparse := must(os.Stat(out+"/here/run")), must(os.Stat(out+"/here/sparse"))
		if run.Mode() != 0o700 || !run.ModTime().Equal(then) || int(run.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() ||
			!os.SameFile(run, must(os.Stat(out+"/here/sub/same"))) {
			t.Errorf("got %+v", run)
		}
		if sparse.Size() != 1<<36 || sparse.Sys().(*syscall.Stat_t).Blocks > 1<<14 ||
			text(out+"/here/sub/link") != "#!" ||
			len(must(os.ReadDir(out+"/here"))) != 3 {
			t.Errorf("got %+v", sparse)
		}
	}
}

func TestCopyNeverWritesThroughWhatIsThere(t *testing.T) {
	root, _, outside := newRoot(t)
	out := tempDir(t)
	check(
		t,
		write(root, "/top/a", "new"),
		write(root, "/top/b", "new"),
		write(root, "/top/c/secret", "evil"),
		os.Mkdir(out+"/top", 0o755),
		os.Symlink(
			outside+"/secret",
			out+"/top/a",
		),
		os.Link(outside+"/secret", out+"/top/b"),
		os.Symlink(outside, out+"/top/c"),
	)
	_, err := copyOut(root, "/top", out)
	if err == nil || !strings.Contains(err.Error(), "/top/c") || text(out+"/top/a") != "new" ||
		text(out+"/top/b") != "new" {
		t.Errorf("got %v", err)
	}
}

func TestCopyIntoItselfEnds(t *testing.T) {
	root, dir, _ := newRoot(t)
	check(t, write(root, "/top/"+strings.Repeat("d/", maxCopyDepth+1)+"file", ""))
	if _, err := copyOut(root, "/top", tempDir(t)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a deep tree gave %v", err)
	}
	for i := range 40 { // more than the reader runs ahead
		check(t, write(root, "/self/"+strings.Repeat("a", i+1), ""))
	}
	check(t, root.Mkdir("/self/z"))
	err := copyIn(root, dir+"/self", "/self/z")
	if err == nil || !strings.Contains(err.Error(), "inside what is being copied") {
		t.Errorf("got %v", err)
	}
}

// Whatever links are kept, the kernel finds no way out through them.
func TestKeptLinksStayInside(t *testing.T) {
	base := tempDir(t)
	rapid.Check(t, func(t *rapid.T) {
		top := must(os.MkdirTemp(base, ""))
		_ = os.MkdirAll(top+"/d/d", 0o755)
		places := []string{"a", "b", "d/a", "d/b", "d/d/a"}
		for _, place := range places {
			target := strings.Join(
				rapid.SliceOfN(rapid.SampledFrom([]string{"..", ".", "", "a", "b", "d"}), 1, 4).Draw(t, place),
				"/",
			)
			if staysInside(target, strings.Count(place, "/")) {
				_ = os.Symlink(target, top+"/"+place)
			}
		}
		if slices.ContainsFunc(places, func(place string) bool {
			real, err := filepath.EvalSymlinks(top + "/" + place)
			return err == nil && !Within(top, real)
		}) {
			t.Fatal("a link leads out")
		}
	})
}

func TestResolveDistrustsLinksInASharedFolder(t *testing.T) {
	dir := tempDir(t)
	shared := dir + "/shared"
	check(
		t,
		os.MkdirAll(shared+"/sub", 0o755),
		os.Symlink("shared", dir+"/mine"),
		os.Symlink("sub", shared+"/in"),
		os.Symlink("..", shared+"/out"),
		os.Symlink("loop", dir+"/loop"),
	)
	untrusted := func(link string) (string, error) {
		if Within(shared, link) {
			return shared, nil
		}
		return "", nil
	}
	t.Chdir(dir + "/mine")
	for path, want := range map[string]string{
		dir + "/mine/in/new": shared + "/sub/new", "in/../x": shared + "/x", "../mine": shared,
	} {
		if got, err := Resolve(path, untrusted); got != want {
			t.Errorf("%s gave %s, %v", path, got, err)
		}
	}
	for path, want := range map[string]error{
		"out/x": ErrPlanted, dir + "/mine/out": ErrPlanted, "../loop": unix.ELOOP,
	} {
		if _, err := Resolve(path, untrusted); !errors.Is(err, want) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}
