//go:build integration

package integration

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func TestAnImagesWorkspaceIsCopiedOnceAndReplacesNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	registry := imagetest.Registry(t, nil)
	owned := imagetest.File("workspace/src/owned", "theirs")
	owned.Uid = 1234
	first := pushImage(t, registry+"/app:1", owned,
		imagetest.File("workspace/seed.txt", "seed"),
		imagetest.File("workspace/unwanted", ""),
		imagetest.Symlink("workspace/link", "/workspace/seed.txt"))
	expect(t, "run", h.ok("run", "--image", first, "--network", "none", "--read-only", "cat", "link"), "seed")
	h.create("job", "--image", first, "--network", "none")
	expect(t, "the owner", h.sh("job", "stat -c %u src/owned"), "1234")
	outside := t.TempDir()
	h.sh("job", "echo mine >seed.txt; rm unwanted; busybox ln -s "+outside+" trap")
	h.ok("stop", "job")
	expect(t, "after a stop", h.sh("job", "echo * $(cat seed.txt)"), "link seed.txt src trap mine")
	h.create("job", "--disk", "32MiB")
	expect(t, "on a disk", h.sh("job", "echo *"), "link seed.txt src trap")

	second := pushImage(t, registry+"/app:2", imagetest.Symlink("workspace", "app"),
		imagetest.File("app/seed.txt", "other"),
		imagetest.File("app/src/new", "new"),
		imagetest.File("app/trap/planted", ""))
	h.create("job", "--image", second)
	expect(t, "on another image", h.sh("job", "cat seed.txt src/new"), "mine\nnew")
	expect(t, "outside", hostShell(t, `ls -A "$1"`, outside), "")
}

func TestAnImagesEtcAndTmpStayInSight(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	ref := pushImage(t, imagetest.Registry(t, nil)+"/app",
		imagetest.Symlink("etc", "/usr/etc"),
		imagetest.File("usr/etc/motd", "hello "),
		imagetest.Symlink("tmp", "var/tmp"),
		imagetest.File("var/tmp/file", "file "),
		imagetest.File("var/tmp/folder/inner", "inner "),
		imagetest.Symlink("var/tmp/link", "file"))
	const script = "echo new >/tmp/new; cat /etc/motd /tmp/link /tmp/folder/inner /var/tmp/new /etc/hostname"
	h.create("plain", "--image", ref, "--network", "none")
	expect(t, "a writable root", h.sh("plain", script), "hello file inner new\nplain")
	h.create("sealed", "--image", ref, "--network", "none", "--read-only")
	expect(t, "a read-only root", h.sh("sealed", script), "hello file inner new\nsealed")
	h.sh("sealed", "! echo x >/tmp/file && ! echo x >/tmp/folder/more")
}
