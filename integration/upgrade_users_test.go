//go:build integration

package integration

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func TestASandboxOfTheLastReleaseGainsNoCapabilityUnasked(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	h.released("create", "box", "--network", "none", "--cap-add", "CHOWN")
	h.fails(125, "nativesandbox stop box", "exec", "-u", "nobody", "box", "true")
	h.ok("stop", "box")
	expect(t, "another user", h.ok("exec", "-u", "nobody", "box", "id", "-u"), "65534")
	expect(t, "the same flags", h.create("box", "--cap-add", "CHOWN").Action, "reused")
	expect(t, "privileges", h.sh("box", privileges), "00000001 00000001 1")
	h.create("box", "--cap-drop", "none")
	expect(t, "once asked", h.sh("box", privileges), defaults)
}

func TestAnImageOfTheLastReleaseGetsItsUserAndCommand(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	config := v1.Config{User: "app", Cmd: []string{"sh", "-c", "echo $HOME"}}
	kept := pushAppImage(t, config)
	config.WorkingDir = "/"
	moved := pushAppImage(t, config)
	h.released("pull", kept)
	h.released("pull", moved)
	imagetest.Push(t, moved, imagetest.Image(t, nil))

	expect(t, "its command", h.ok("run", "--network", "none", "--image", kept), "/home/app")
	h.fails(0, "nativesandbox pull "+moved, "run", "--network", "none", "--image", moved, "ls")
}
