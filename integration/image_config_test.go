//go:build integration

package integration

import (
	"archive/tar"
	"os"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

// pushAppImage pushes an image whose user app, 1000, has a home that is closed to others.
func pushAppImage(t *testing.T, config v1.Config) string {
	home := imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: "home/app", Mode: 0o700, Uid: 1000}}
	conf := imagetest.File("home/app/conf", "settings")
	conf.Uid, conf.Mode = 1000, 0o600
	config.Env = []string{"PATH=/tools"}
	image, err := mutate.Config(imagetest.Image(t, nil, busyboxLayer(t), imagetest.Layer(t, home, conf,
		imagetest.File("etc/passwd", "root:x:0:0::/root:\napp:x:1000:1000::/home/app:\n"),
		imagetest.File("etc/group", "app:x:1000:\nweb:x:33:app\n"))), config)
	succeed(t, err)
	return imagetest.Push(t, imagetest.Registry(t, nil)+"/app", image)
}

func TestKernelImageUserApplies(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	shared := t.TempDir()
	h.create("box", "--network", "none", "--image", pushAppImage(t, v1.Config{User: "app"}), "--mount", shared+":/data")
	expect(t, "who and where",
		h.sh("box", "echo $(busybox id -u) $(busybox id -G) $HOME $PWD $(cat ~/conf) >made; cat made"),
		"1000 1000 33 /home/app /workspace settings")
	expect(t, "root", h.ok("exec", "-u", "root", "box", "sh", "-c", "echo >by-root; cat /home/app/conf"), "settings")
	succeed(t, os.WriteFile(shared+"/file", nil, 0o644))
	h.ok("cp", shared, "box:copied/inner")
	expect(t, "copies", h.sh("box", "echo >>copied/inner/file; stat -c %u:%g copied copied/inner/file"),
		"1000:1000\n1000:1000")
	if os.Geteuid() == 0 {
		h.sh("box", "echo >>/data/file; echo >/data/made")
		h.ok("exec", "-u", "0", "box", "sh", "-ec", "echo >>/data/file; echo >/data/by-root")
		expect(t, "what it made in a mount", hostShell(t, `stat -c %u:%g "$1/made"`, shared), "0:0")
	}
}

func TestRunWithNoCommandRunsTheImages(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	image := pushAppImage(t, v1.Config{
		Entrypoint: []string{"sh", "-c", `echo "$PWD $0"`}, Cmd: []string{"two words"}, WorkingDir: "/not/yet",
	})
	run := func(args ...string) string {
		return h.ok(append([]string{"run", "--network", "none", "--image", image}, args...)...)
	}
	expect(t, "no command", run(), "/not/yet two words")
	expect(t, "another folder", run("-w", "/etc"), "/etc two words")
	expect(t, "a command", run("sh", "-c", "echo $PWD"), "/workspace")
	h.fails(127, `"absent": command not found`,
		"run", "--network", "none", "--image", pushAppImage(t, v1.Config{Cmd: []string{"absent"}}))
	h.fails(125, "no ENTRYPOINT or CMD", "run", "--network", "none", "--image", pushAppImage(t, v1.Config{}))
	h.fails(125, `no user "ghost"`,
		"run", "--network", "none", "--image", pushAppImage(t, v1.Config{User: "ghost"}), "ls")
}

func TestAMissingWorkdirIsMadeInAReadOnlyRoot(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	const script = `echo >made && echo "writable $PWD" || echo "read-only $PWD"`
	for folder, access := range map[string]string{
		"/not/yet": "read-only", "/": "read-only", "/workspace/app": "writable", "/tmp/app": "writable",
	} {
		image := pushAppImage(t, v1.Config{User: "app", Cmd: []string{"sh", "-c", script}, WorkingDir: folder})
		expect(t, folder, h.ok("run", "--read-only", "--network", "none", "--image", image), access+" "+folder)
	}
}

func TestTheWorkspaceGoesToTheUserOfEachImageOnce(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	for _, user := range []string{"app", "1234", ""} {
		h.create("box", "--network", "none", "--cap-drop", "ALL", "--cap-add", "CHOWN",
			"--image", pushAppImage(t, v1.Config{User: user}))
		h.sh("box", "echo >by-"+user)
		h.ok("exec", "-u", "root", "box", "busybox", "chown", "77", "/workspace")
		h.ok("stop", "box")
		expect(t, "the owner that it chose, under USER "+user, h.sh("box", "stat -c %u /workspace"), "77")
	}
}
