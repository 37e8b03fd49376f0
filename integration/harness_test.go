//go:build integration

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// patience bounds every wait. It is far above what a step takes on a loaded or an emulated machine.
const patience = 2 * time.Minute

// host is a fresh state root. When its test ends, all its sandboxes are
// removed, and anything that remains of them fails the test.
type host struct {
	t    testing.TB
	root string
	env  []string // added to that of each CLI call
}

func newHost(t testing.TB) *host {
	t.Helper()
	require(t, os.Geteuid() == 0 || unifiedCgroups(), "root, or cgroup v2")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return newHostAt(t, filepath.Join(dir, "state"))
}

func newHostAt(t testing.TB, root string) *host {
	h := &host{t: t, root: root}
	t.Cleanup(func() {
		if r := h.run("rm", "--all"); r.code != 0 {
			t.Errorf("cleaning up: %v", r)
		}
		if os.Geteuid() != 0 { // the test itself cannot remove the files of a sandbox's other users
			if err := rootfs.RemoveAll(filepath.Join(root, "images")); err != nil {
				t.Error(err)
			}
		}
		h.checkNoLeaks()
	})
	return h
}

// result is how a CLI call ended.
type result struct {
	args           []string
	stdout, stderr string
	code           int // -1 after a signal
}

func (r result) String() string {
	return fmt.Sprintf(
		"nativesandbox %q: exit %d\nstdout: %.2000s\nstderr: %.2000s",
		r.args,
		r.code,
		r.stdout,
		r.stderr,
	)
}

// command prepares a CLI call for the caller to adjust and start. It is killed when the test ends.
func (h *host) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	return h.commandContext(ctx, args...)
}

func (h *host) commandContext(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, "nativesandbox"), args...)
	cmd.Env = append(append(os.Environ(), "NATIVESANDBOX_ROOT="+h.root), h.env...)
	cmd.WaitDelay = patience
	return cmd
}

// run calls the CLI. It is safe in any goroutine.
func (h *host) run(args ...string) result { return h.runWithInput("", args...) }

func (h *host) runWithInput(stdin string, args ...string) result {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := h.commandContext(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return result{args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ok calls the CLI, which must succeed, and returns its stdout without the surrounding space.
func (h *host) ok(args ...string) string {
	h.t.Helper()
	r := h.run(args...)
	if r.code != 0 {
		h.t.Fatal(r)
	}
	return strings.TrimSpace(r.stdout)
}

// fails calls the CLI, which must exit with code and mention text on stderr.
func (h *host) fails(code int, text string, args ...string) result {
	h.t.Helper()
	r := h.run(args...)
	if r.code != code || !strings.Contains(r.stderr, text) {
		h.t.Errorf("want exit %d and %q on stderr from %v", code, text, r)
	}
	return r
}

// sh runs a script in a sandbox, as ok does.
func (h *host) sh(name, script string) string {
	h.t.Helper()
	return h.ok("exec", name, "sh", "-c", script)
}

// jsonOf calls the CLI and decodes its stdout, whatever its status. The arguments include --json.
func jsonOf[T any](h *host, args ...string) (value T) {
	h.t.Helper()
	r := h.run(args...)
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		h.t.Fatalf("%v in %v", err, r)
	}
	return value
}

// creation is the output of `create --json`.
type creation struct {
	Name, Action, Reason, ID string
	Limits                   sandbox.Limits
}

func (h *host) create(name string, flags ...string) creation {
	h.t.Helper()
	return jsonOf[creation](h, append([]string{"create", name, "--json"}, flags...)...)
}

// ending is the output of `exec --json`.
type ending struct {
	ExitCode                               int
	Reason, Signal, Stdout, Stderr         string
	PidsLimitHit, OOMKilled                bool
	StdoutTruncated, StderrTruncated       bool
	DurationMs, CPUTimeMs, PeakMemoryBytes int64
}

// exec calls `exec --json` with flags, a name and a command.
func (h *host) exec(args ...string) ending {
	h.t.Helper()
	return jsonOf[ending](h, append([]string{"exec", "--json"}, args...)...)
}

func (h *host) inspect(name string) sandbox.Info {
	h.t.Helper()
	return jsonOf[sandbox.Info](h, "inspect", name, "--json")
}

// manager opens the root through the Go API.
func (h *host) manager() *sandbox.Manager {
	h.t.Helper()
	m, err := sandbox.Open(sandbox.Options{Root: h.root})
	if err != nil {
		h.t.Fatal(err)
	}
	return m
}

// eventually polls until done, and fails the test if patience runs out.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
