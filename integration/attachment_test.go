//go:build integration

package integration

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestAProcessWaitsForItsAttachedReaderUntilThatLeaves(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	sb := h.offline("box")
	flood := sandbox.Command{Args: []string{"head", "-c", "3M", "/dev/zero"}, Note: []byte("mine")}
	read, err := sb.StartAttached(ctx, flood)
	succeed(t, err)
	defer read.Close()
	left, err := sb.StartAttached(ctx, flood)
	succeed(t, err)
	left.Close()
	_, err = left.Process.Wait(ctx)
	succeed(t, err)

	info, err := read.Process.Info(ctx)
	succeed(t, err)
	expect(t, "it still runs", info.Result == nil && info.OutputBytes < 1<<20, true)
	expect(t, "its note", string(info.Note), "mine")
	var output bytes.Buffer
	result, err := read.Copy(ctx, &output, io.Discard)
	succeed(t, err)
	expect(t, "the output", output.Len(), 3<<20)
	expect(t, "the ending", result.Reason, sandbox.ReasonExited)
}

func TestATerminalIsStillReadAfterItsProcessHasClosedIt(t *testing.T) {
	h := newHost(t)
	h.offline("box")
	id := h.detach("exec </dev/null >/dev/null 2>&1; sleep 0.2; echo password: >/dev/tty; sleep 600", "-t")
	h.awaitLog(id, "password:")
}

func TestAProcessThatLeftAServerBehindIsForgottenLast(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	sb := h.offline("box")
	id := h.detach("sleep 600 & echo started")
	h.ok("wait", "box", id)
	for range 130 {
		process, err := sb.StartDetached(ctx, sandbox.Command{Args: []string{"true"}})
		succeed(t, err)
		_, err = process.Wait(ctx)
		succeed(t, err)
	}
	expect(t, "its log", strings.TrimSpace(h.ok("logs", "box", id)), "started")
}
