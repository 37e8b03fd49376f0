//go:build integration

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func (h *host) offline(name string) *sandbox.Sandbox {
	h.t.Helper()
	sb, err := h.manager().Create(h.t.Context(), sandbox.Spec{Name: name, Network: sandbox.NetworkNone})
	if err != nil {
		h.t.Fatal(err)
	}
	return sb
}

func shell(script string) sandbox.Command { return sandbox.Command{Args: []string{"sh", "-c", script}} }

func TestAPIErrorsAreTyped(t *testing.T) {
	h := newHost(t)
	ctx := t.Context()
	m := h.manager()
	sb := h.offline("box")
	is := func(want error) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	is(sandbox.ErrNotFound)(m.Get(ctx, "other"))
	is(sandbox.ErrInvalid)(m.Create(ctx, sandbox.Spec{Name: "box", CPUs: -1}))
	is(sandbox.ErrInvalid)(m.Temporary(ctx, sandbox.Spec{Name: "box"}))
	is(sandbox.ErrInvalid)(sb.Exec(ctx, sandbox.Command{}))
	is(sandbox.ErrInvalid)(sb.Exec(ctx, shell(string(bytes.Repeat([]byte{'x'}, 5<<20)))))
	is(nil)(nil, sb.Pause(ctx))
	is(sandbox.ErrPaused)(sb.Exec(ctx, shell("true")))
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	is(context.Canceled)(m.Create(cancelled, sandbox.Spec{Name: "other"}))

	current, err := m.Create(ctx, sandbox.Spec{Name: "box", Pids: 600})
	is(nil)(nil, err)
	is(sandbox.ErrRebuilt)(sb.Exec(ctx, shell("true")))
	is(sandbox.ErrRebuilt)(nil, sb.Remove(ctx))
	is(nil)(nil, errors.Join(current.Remove(ctx), current.Remove(ctx)))
	is(sandbox.ErrNotFound)(current.Exec(ctx, shell("true")))
	h.checkNoLeaks()
}

func TestAPIContextEndsTheTreeAndExtraFilesArrive(t *testing.T) {
	h := newHost(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := shell("setsid sleep 300 & echo hi >&3; sleep 300")
	command.ExtraFiles = []*os.File{writer}
	process, err := h.offline("box").Start(ctx, command)
	writer.Close()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(reader, make([]byte, 3)); err != nil {
		t.Fatal(err)
	}
	cancel()
	result, err := process.Wait()
	if err != nil || result.Reason != sandbox.ReasonCancelled || !h.onlyTheAgentRuns() {
		t.Errorf("%+v, %v, %q", result, err, h.processes())
	}
}

func TestAPIConcurrentCommandsLeakNothing(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	count := func(dir string) int {
		entries, _ := os.ReadDir(dir)
		return len(entries)
	}
	agentFiles := fmt.Sprintf("/proc/%d/fd", sb.Info().AgentPID)
	files := count("/proc/self/fd")
	goroutines := runtime.NumGoroutine()
	agentBefore := count(agentFiles)
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for round := range 12 {
				var out bytes.Buffer
				want := fmt.Sprintln(client, round)
				command := shell("cat; exit 3")
				command.Stdin, command.Stdout = bytes.NewReader([]byte(want)), &out
				if result, err := sb.Exec(
					t.Context(),
					command,
				); err != nil || result.ExitCode != 3 ||
					out.String() != want {
					t.Errorf("%+v, %v, %q", result, err, &out)
				}
			}
		})
	}
	clients.Wait()
	throwaway, err := h.manager().Temporary(t.Context(), sandbox.Spec{})
	if err != nil || throwaway.Remove(t.Context()) != nil {
		t.Fatal(err)
	}
	const spareCgroupFiles = 4 // on v1, one each for memory, pids, cpuacct and the freezer
	eventually(t, "descriptors and goroutines are as before", func() bool {
		return count("/proc/self/fd") <= files && runtime.NumGoroutine() <= goroutines &&
			count(agentFiles) <= agentBefore+spareCgroupFiles
	})
}

func BenchmarkExec(b *testing.B) {
	sb := newHost(b).offline("box")
	for b.Loop() {
		if result, err := sb.Exec(
			b.Context(),
			sandbox.Command{Args: []string{"true"}, Stdout: io.Discard},
		); err != nil ||
			result.ExitCode != 0 {
			b.Fatal(result, err)
		}
	}
}

func BenchmarkTemporary(b *testing.B) {
	m := newHost(b).manager()
	for b.Loop() {
		sb, err := m.Temporary(b.Context(), sandbox.Spec{Network: sandbox.NetworkNone})
		if err != nil || sb.Remove(b.Context()) != nil {
			b.Fatal(err)
		}
	}
}
