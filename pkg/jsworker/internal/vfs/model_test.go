package vfs_test

import (
	"errors"
	"flag"
	"fmt"
	iofs "io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// An action is one call, on the VFS and on the kernel's file system beneath a folder.
type action struct {
	virtual func(fs *vfs.FS, a, b string) error
	real    func(root, a, b string) error
}

var actions = []action{
	{
		func(fs *vfs.FS, a, b string) error { return fs.WriteFile(a, []byte(b)) },
		func(root, a, b string) error { return os.WriteFile(root+a, []byte(b), 0o600) },
	},
	putting(vfs.WriteOnly | vfs.Create | vfs.Append),
	putting(vfs.WriteOnly | vfs.Create | vfs.Exclusive),
	putting(vfs.ReadWrite),
	{
		func(fs *vfs.FS, a, _ string) error { return fs.Mkdir(a) },
		func(root, a, _ string) error { return syscall.Mkdir(root+a, 0o700) },
	},
	{
		func(fs *vfs.FS, a, _ string) error { return fs.Unlink(a) },
		func(root, a, _ string) error { return syscall.Unlink(root + a) },
	},
	{
		func(fs *vfs.FS, a, _ string) error { return fs.Rmdir(a) },
		func(root, a, _ string) error { return syscall.Rmdir(root + a) },
	},
	{
		func(fs *vfs.FS, a, b string) error { return fs.Symlink(b[1:], a) },
		func(root, a, b string) error { return syscall.Symlink(b[1:], root+a) },
	},
	{
		func(fs *vfs.FS, a, b string) error { return fs.Rename(a, b) },
		func(root, a, b string) error {
			if _, err := os.Lstat(root + a); err != nil { // with both paths at fault, we report the first
				return err
			}
			return syscall.Rename(root+a, root+b)
		},
	},
	{
		func(fs *vfs.FS, a, _ string) error { _, err := fs.ReadFile(a); return err },
		func(root, a, _ string) error { _, err := os.ReadFile(root + a); return err },
	},
}

func putting(flags vfs.Flags) action {
	return action{
		func(fs *vfs.FS, a, b string) error { return fs.Put(a, []byte(b), flags, 0o600) },
		func(root, a, b string) error {
			file, err := os.OpenFile(root+a, int(flags), 0o600)
			if err != nil {
				return err
			}
			_, err = file.WriteString(b)
			return errors.Join(err, file.Close())
		},
	}
}

var (
	anyAction = rapid.IntRange(0, len(actions)-1)
	anyPath   = rapid.StringMatching(`(/[abc]){1,2}(/a)?`)
)

// dump lists all that is beneath a folder, and adds up what it should be charged.
func dump(fs *vfs.FS, dir string) (listing string, bytes int64, count int) {
	entries, _ := fs.ReadDir(dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		content := ""
		switch entry.Kind {
		case vfs.KindDir:
			inner, innerBytes, innerCount := dump(fs, name)
			listing = listing + name + "/\n" + inner
			bytes = bytes + innerBytes
			count = count + innerCount
		case vfs.KindSymlink:
			content, _ = fs.Readlink(name)
			listing += name + " -> " + content + "\n"
		default:
			data, _ := fs.ReadFile(name)
			content = string(data)
			listing += name + " = " + content + "\n"
		}
		bytes = bytes + int64(len(content))
		count = count + 1
	}
	return listing, bytes, count
}

func listing(fs *vfs.FS) string {
	text, _, _ := dump(fs, "/")
	return text
}

func realListing(root string) (string, error) {
	var out strings.Builder
	err := filepath.WalkDir(root, func(full string, entry iofs.DirEntry, err error) error {
		switch name := full[len(root):]; {
		case err != nil || name == "":
		case entry.IsDir():
			fmt.Fprintf(&out, "%s/\n", name)
		case entry.Type() == iofs.ModeSymlink:
			target, _ := os.Readlink(full)
			fmt.Fprintf(&out, "%s -> %s\n", name, target)
		default:
			data, _ := os.ReadFile(full)
			fmt.Fprintf(&out, "%s = %s\n", name, data)
		}
		return err
	})
	return out.String(), err
}

func TestBehavesAsTheKernelDoes(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		fs := vfs.NewTree(vfs.Quota{TotalBytes: 1 << 20, FileBytes: 1 << 20})
		root := outer.TempDir()
		for range 80 {
			act := actions[anyAction.Draw(t, "action")]
			a := anyPath.Draw(t, "a")
			b := anyPath.Draw(t, "b")
			got := act.virtual(fs, a, b)
			want := act.real(root, a, b)
			failure, _ := errors.AsType[*vfs.Error](got)
			errno, _ := errors.AsType[syscall.Errno](want)
			if (got == nil) != (want == nil) || got != nil && failure.Errno != int(errno) {
				t.Fatalf("got %v, and the kernel %v", got, want)
			}
		}
		want, err := realListing(root)
		if err != nil || listing(fs) != want {
			t.Fatalf("got\n%s\nand the kernel (%v)\n%s", listing(fs), err, want)
		}
	})
}

func TestApplyingADiffRepeatsADraft(t *testing.T) {
	// Reading a tree would copy the nodes that it shares.
	listing := func(fs *vfs.FS) string { return fmt.Sprint(fs.Usage()) + listing(fs.Clone()) }
	rapid.Check(t, func(t *rapid.T) {
		change := func(fs *vfs.FS) {
			for range 30 {
				_ = actions[anyAction.Draw(t, "action")].virtual(fs, anyPath.Draw(t, "a"), anyPath.Draw(t, "b"))
			}
		}
		tree := vfs.NewTree(vfs.Quota{TotalBytes: 16, FileBytes: 10})
		change(tree)
		original := listing(tree)
		draft := tree.Clone()
		change(draft)
		if listing(tree) != original {
			t.Fatal("changing a clone changed the original")
		}
		changed := listing(draft)
		bystander := draft.Clone()
		change(bystander.Clone())
		if listing(draft) != changed {
			t.Fatal("changing a clone's clone changed the first")
		}
		defer func() {
			change(draft)
			if listing(bystander) != changed {
				t.Fatal("changing the original changed a clone")
			}
		}()
		err := tree.Apply(vfs.Diff(tree, draft))
		if err != nil || listing(tree) != listing(draft) {
			t.Fatalf("got (%v)\n%s\nwant\n%s", err, listing(tree), listing(draft))
		}
	})
}

// Each line of a script is an action's number as one byte, then two paths.
func FuzzOnlyTmpChangesAndItsAccountsAddUp(f *testing.F) {
	f.Add("\x04/tmp/a x\n\x00/tmp/a/b content\n\x07/tmp/l /../bundle\n\x00/tmp/l/main.js x\n\x08/tmp/a /tmp/a/c")
	f.Add("\x07/tmp/l /..\\..//tmp/./l\n\x01tmp\\l x\n\x05/dev/null x")
	f.Fuzz(func(t *testing.T, script string) {
		fs := newFS()
		before := listing(fs)
		for line := range strings.SplitSeq(script, "\n") {
			a, b, _ := strings.Cut(line, " ")
			if a != "" && b != "" {
				err := actions[int(a[0])%len(actions)].virtual(fs, a[1:], b)
				if err != nil && vfs.Code(err) == "" {
					t.Fatalf("%v has no code", err)
				}
			}
		}
		written, wantBytes, wantEntries := dump(fs, "/tmp")
		if listing(fs) != before+written {
			t.Errorf("something outside /tmp changed:\n%s", listing(fs))
		}
		bytes, entries := fs.Usage()
		if bytes != wantBytes || entries != wantEntries || bytes > 100 {
			t.Errorf("charged %d bytes and %d entries for\n%s", bytes, entries, written)
		}
	})
}
