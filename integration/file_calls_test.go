//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func expectError(t *testing.T, what string, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("%s: got %v, want %v", what, err, kind)
	}
}

func TestNoLinkLeadsAFileCallToTheHost(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	sb := h.offline("box")
	secret := filepath.Join(t.TempDir(), "secret")
	succeed(t, os.WriteFile(secret, nil, 0o600))
	h.sh("box", fmt.Sprintf("ln -s %q out", filepath.Dir(secret)))
	h.sh("box", "ln -s /proc/1/root magic; ln -s /etc etc; mkfifo pipe")
	expectError(t, "chmod", sb.Chmod(ctx, "out/secret", 0o666), fs.ErrNotExist)
	expectError(t, "chown", sb.Chown(ctx, "out/secret", "0"), fs.ErrNotExist)
	expectError(t, "rename", sb.Rename(ctx, "out/secret", "stolen"), fs.ErrNotExist)
	expectError(t, "xattrs", sb.SetXattrs(ctx, "out/secret", "user.", nil), fs.ErrNotExist)
	expectError(t, "watch", sb.Watch(ctx, "out", sandbox.WatchOptions{}, nil), fs.ErrNotExist)
	expectError(t, "a FIFO", sb.Chmod(ctx, "pipe", 0o666), sandbox.ErrInvalid)
	expectError(t, "a set-id bit", sb.Chmod(ctx, ".", 0o755|fs.ModeSetgid), sandbox.ErrInvalid)
	expectError(t, "a capability", sb.SetXattrs(ctx, ".", "security.", nil), sandbox.ErrInvalid)

	var seen []string
	succeed(t, sb.Walk(ctx, ".", 5, func(details sandbox.FileDetails) error {
		if details.Resolved != nil {
			details.Name += " -> " + details.Resolved.Path
		}
		seen = append(seen, details.Name)
		_, err := os.ReadFile(secret) // with the caller's own rights
		return err
	}))
	expect(t, "the walk", strings.Join(seen, ", "), "etc -> /etc, magic, out, pipe")
}

func TestRenameLeavesMountPointsAndLosesNothingBetweenMounts(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	sb := h.offline("box")
	h.sh("box", "mkdir -p /tmp/empty /tmp/tree; echo kept >/tmp/tree/a; mkfifo /tmp/tree/pipe; ln -s tree/a /tmp/link")
	expectError(t, "from a mount point", sb.Rename(ctx, "/workspace", "/elsewhere"), syscall.EBUSY)
	expectError(t, "onto a mount point", sb.Rename(ctx, "/tmp/empty", "/workspace"), syscall.EBUSY)
	expectError(t, "a tree that a copy cannot keep", sb.Rename(ctx, "/tmp/tree", "tree"), sandbox.ErrInvalid)
	expect(t, "after that", h.sh("box", "ls -A; ls /tmp/tree"), "a\npipe")
	succeed(t, sb.RemoveFile(ctx, "/tmp/tree/pipe"))
	succeed(t, sb.Rename(ctx, "/tmp/tree", "tree"), sb.Rename(ctx, "/tmp/link", "link"))
	expect(t, "moved", h.sh("box", "readlink link; cat link; ls /tmp"), "tree/a\nkept\nempty")
}

// startWatch returns once the watch is armed or has failed. The channel gets its error.
func startWatch(
	ctx context.Context, sb *sandbox.Sandbox, name string, changed func(sandbox.FileChange) error,
) chan error {
	ended, armed := make(chan error, 1), make(chan bool, 2)
	go func() {
		ended <- sb.Watch(ctx, name, sandbox.WatchOptions{Recursive: true, OnReady: func() { armed <- true }}, changed)
		armed <- false
	}()
	<-armed
	return ended
}

func TestAWatchSaysWhyItEnds(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	sb := h.offline("box")
	ignore := func(sandbox.FileChange) error { return nil }
	h.sh("box", "mkdir gone flooded")
	gone := startWatch(ctx, sb, "gone", ignore)
	h.sh("box", "rmdir gone")
	expectError(t, "its folder went", <-gone, fs.ErrNotExist)

	stalled := make(chan struct{})
	flooded := startWatch(ctx, sb, "flooded", func(sandbox.FileChange) error { <-stalled; return nil })
	h.sh("box", `cd flooded; exec 3>a 4>b; n=$(cat /proc/sys/fs/inotify/max_queued_events)
		while [ $((n -= 1)) -gt 0 ]; do echo >&3; echo >&4; done`)
	close(stalled)
	expectError(t, "it fell behind", <-flooded, sandbox.ErrOutputLost)

	stopped := startWatch(ctx, sb, ".", ignore)
	h.ok("stop", "box")
	expectError(t, "its sandbox stopped", <-stopped, sandbox.ErrNotRunning)
}

func TestWatchesComeOutOfTheSandboxsOwnShare(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	ctx, cancel := context.WithCancel(t.Context())
	var share int
	_, err := fmt.Sscan(h.sh("box", "cat /proc/sys/user/max_inotify_instances"), &share)
	succeed(t, err)
	var watches []chan error
	for range share + 1 {
		watches = append(watches, startWatch(ctx, sb, ".", nil))
	}
	cancel()
	for _, ended := range watches[:share] {
		expectError(t, "one within the share", <-ended, context.Canceled)
	}
	expectError(t, "one too many", <-watches[share], sandbox.ErrWatchLimit)
}
