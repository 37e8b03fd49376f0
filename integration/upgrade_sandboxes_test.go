//go:build integration

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// releasedDir holds the programs of the last release, which `make test-needs` builds from its commit.
const releasedDir = "../build/released"

// released calls the last release's CLI on this root. The call must succeed.
func (h *host) released(args ...string) {
	h.t.Helper()
	dir, err := filepath.Abs(releasedDir)
	succeed(h.t, err)
	cmd := exec.CommandContext(h.t.Context(), filepath.Join(dir, "nativesandbox"), args...)
	_, err = os.Stat(cmd.Path)
	require(h.t, err == nil, "the last release; run `make build/released/nativesandbox`")
	cmd.Env = append(os.Environ(), "NATIVESANDBOX_ROOT="+h.root, "NATIVESANDBOX_LIBEXEC="+dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("the last release's %q: %v\n%s", args, err, output)
	}
}

func TestSandboxesOfTheLastReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	sandboxes := map[string]string{
		"running":        "--network bridge --env A=1",
		"stopped":        "--network none",
		"capped":         "--network none --disk 32MiB",
		"capped-stopped": "--network none --disk 32MiB",
	}
	for name, flags := range sandboxes {
		h.released(append([]string{"create", name, "--memory", "128MiB"}, strings.Fields(flags)...)...)
		h.released("exec", name, "sh", "-c", install+"; sleep 300 >/dev/null 2>&1 &")
	}
	h.released("stop", "stopped", "capped-stopped")
	image := pushImage(t, imagetest.Registry(t, nil)+"/app:1", imagetest.File("etc/motd", "first"))
	h.released("create", "imaged", "--network", "none", "--image", image)
	h.released("exec", "imaged", "sh", "-c", "echo ' changed' >>/etc/motd")

	expect(t, "sweep", h.ok("sweep"), "nothing to reclaim")
	expect(t, "a stopped sandbox", h.inspect("stopped").State, sandbox.StateStopped)
	expect(t, "what still runs", h.sh("running", "echo $A; pgrep -c sleep"), "1\n1")
	h.ok("update", "running", "--memory", "200MiB", "--env", "A=2")
	expect(t, "after an update", h.sh("running", "echo $A; pgrep -c sleep"), "2\n1")
	for name := range sandboxes {
		expect(t, name, h.create(name).Action, "reused")
		h.checkInstalled(name, "of "+name)
		expect(t, name, h.create(name, "--memory", "256MiB").Action, "rebuilt")
		h.checkInstalled(name, "of "+name+" after a rebuild")
	}
	h.create("capped", "--disk", "48MiB")
	h.checkInstalled("capped", "on a larger disk")

	expect(t, "images", len(jsonOf[[]sandbox.ImageInfo](h, "images", "--json")), 1)
	expect(t, "the same image", h.create("imaged", "--image", image, "--pids", "600").Action, "rebuilt")
	expect(t, "its file", h.sh("imaged", "cat /etc/motd"), "first changed")
}

func TestASparseDiskThatTheHostCannotHoldLosesNoWriteInSilence(t *testing.T) {
	disk := mountSmallDisk(t, "tmpfs", 200)
	h := newHostAt(t, filepath.Join(disk, "state"))
	old, digest := randomFile(t, 5<<20)
	h.released("create", "box", "--network", "none", "--disk", "1GiB")
	h.released("cp", old, "box:file")
	h.released("stop", "box")

	expect(t, "the file", h.sh("box", "echo written >other; sha256sum file"), digest)
	fill := fillFromHost(t, disk)
	replacement, _ := randomFile(t, 5<<20)
	h.fails(1, "", "cp", replacement, "box:file")
	h.ok("stop", "box")
	succeed(t, os.Remove(fill))
	expect(t, "after a failed copy", h.sh("box", "cat other; sha256sum file"), "written\n"+digest)
}
