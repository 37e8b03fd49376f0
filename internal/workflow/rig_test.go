package workflow

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRunner(t testing.TB) *Runner {
	runtime := jstest.Runtime(t)
	runner := &Runner{Limits: jsproto.DefaultLimits()}
	runner.StartWorker = func(context.Context) (*jshost.Worker, error) {
		return jshost.Start(
			runtime,
			jstest.Launch,
			jshost.Warm{Profile: jsproto.ProfileWorkflow, HeapMiB: runner.Limits.HeapMiB},
		)
	}
	return runner
}

// rig is one invocation in a store of its own.
type rig struct {
	t       testing.TB
	runner  *Runner
	store   journal.Store
	id      string
	options Options
	// prepare, if set, sees the claim before the next run.
	prepare func(*Claim)
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, runner: newRunner(t), store: journaltest.Open(t, journaltest.Options(t, "fs")), id: "test"}
	must(t, r.store.Create(t.Context(), NewInvocation(r.id, "main.ts", nil)))
	return r
}

// mainOf makes a workflow of the body of its main.
func mainOf(body string) string { return "export default { async main(input) {\n" + body + "\n} };" }

func sourceOf(t testing.TB, code string) Code {
	t.Helper()
	program, err := bundle.FromText("main.ts", code, bundle.Options{Workflow: true})
	must(t, err)
	return Code{Source: jshost.Source(*program)}
}

type ran struct {
	Outcome
	output string // lines, joined by "|"
}

func (r *rig) try(ctx context.Context, code string) (ran, error) {
	r.t.Helper()
	claim, err := ClaimInvocation(ctx, r.store, r.id, 0)
	must(r.t, err)
	defer claim.Release()
	if prepare := r.prepare; prepare != nil {
		r.prepare = nil
		prepare(claim)
	}
	var lines []string
	options := r.options
	options.OnOutput = func(line Line) {
		lines = append(lines, line.Message)
		if r.options.OnOutput != nil {
			r.options.OnOutput(line)
		}
	}
	outcome, err := r.runner.Run(ctx, claim, sourceOf(r.t, code), options)
	return ran{outcome, strings.Join(lines, "|")}, err
}

func (r *rig) run(code string) ran {
	r.t.Helper()
	result, err := r.try(r.t.Context(), code)
	must(r.t, err)
	return result
}

// interrupt runs code until it logs a line, and then drops its worker.
func (r *rig) interrupt(code, at string) {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.options.OnOutput = func(line Line) {
		if line.Message == at {
			cancel()
		}
	}
	if result, err := r.try(ctx, code); err == nil {
		r.t.Fatalf("it was not interrupted: %+v", result)
	}
	r.options.OnOutput = nil
}

// complete runs code to its end, and checks that a replay gives the same result and does nothing.
func (r *rig) complete(code string) ran {
	r.t.Helper()
	live := r.run(code)
	if live.Status != journal.StatusCompleted {
		r.t.Fatalf("status %s, error %+v, output %s", live.Status, live.Error, live.output)
	}
	replay := r.run(code)
	if replay.Status != live.Status || string(replay.Result) != string(live.Result) || replay.appended != 0 ||
		replay.output != "" {
		r.t.Fatalf(
			"live: %s\nreplay: %s, error %+v, %d entries, output %q",
			live.Result,
			replay.Result,
			replay.Error,
			replay.appended,
			replay.output,
		)
	}
	return live
}

func (r *rig) answer(taskID string, answer journal.Answer) {
	r.prepare = func(claim *Claim) {
		_, err := claim.Answer(r.t.Context(), taskID, answer)
		must(r.t, err)
	}
}

func (r *rig) entries() []journal.Entry {
	entries, err := r.store.Entries(r.t.Context(), r.id)
	must(r.t, err)
	return entries
}

func (r *rig) record() journal.Invocation {
	record, err := r.store.Get(r.t.Context(), r.id)
	must(r.t, err)
	return record
}

func (got ran) wantResult(t testing.TB, want string) {
	t.Helper()
	if !sameJSON(got.Result, json.RawMessage(want)) {
		t.Errorf("got  %s (%s, %+v)\nwant %s", got.Result, got.Status, got.Error, want)
	}
}

func (got ran) wantFailure(t testing.TB, code string, parts ...string) {
	t.Helper()
	if got.Error == nil || got.Error.Code != code {
		t.Fatalf("got %s %.200s, error %+v; want the code %s", got.Status, got.Result, got.Error, code)
	}
	for _, part := range parts {
		if !strings.Contains(got.Error.Message, part) {
			t.Errorf("%q is not in %q", part, got.Error.Message)
		}
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func writeFiles(t *testing.T, dir string, files map[string]string) string {
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}
