package workflow

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

func runCode(t *testing.T, runner *Runner, store journal.Store, id string, code Code) ran {
	t.Helper()
	claim, err := ClaimInvocation(t.Context(), store, id, 0)
	must(t, err)
	defer claim.Release()
	outcome, err := runner.Run(t.Context(), claim, code, Options{})
	must(t, err)
	return ran{Outcome: outcome}
}

func TestAnInvocationMovesOnlyToCodeThatReplays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	dir := t.TempDir()
	deploy := func(first string) Code {
		writeFiles(t, dir, map[string]string{
			"main.ts": `import { name } from "./name.ts";` + mainOf(`await step(name, () => {}); await waitFor("go");`),
			"name.ts": `export const name = ` + first,
		})
		code, err := (&Library{Runner: r.runner, Store: r.store}).Current(t.Context(), filepath.Join(dir, "main.ts"))
		must(t, err)
		return code
	}
	old := deploy(`"a"`)
	runCode(t, r.runner, r.store, r.id, old)
	runCode(t, r.runner, r.store, r.id, deploy(`"b"`)).wantFailure(t, codeMismatch)
	pinned, err := (&Library{Store: r.store}).Pinned(t.Context(), r.record(), "")
	must(t, err)
	wantEqual(t, pinned.Hash, old.Hash)
	wantEqual(t, runCode(t, r.runner, r.store, r.id, pinned).Status, journal.StatusWaiting)

	fitting := deploy(`"A".toLowerCase()`)
	runCode(t, r.runner, r.store, r.id, fitting)
	wantEqual(t, r.record().Code, fitting.Hash)
}

func TestTheLibraryStoresCodeOnceAndCollectsWhatIsUnused(t *testing.T) {
	t.Parallel()
	options := stores.Options{Kind: "fs", Dir: t.TempDir()}
	store := journaltest.Open(t, options)
	library := &Library{Runner: newRunner(t), Store: store}
	dir := writeFiles(t, t.TempDir(), map[string]string{"main.ts": `export { default } from "./part.ts"`})
	var hashes []string
	for _, result := range []string{"1", "1", "2"} {
		writeFiles(t, dir, map[string]string{"part.ts": `export default () => ` + result})
		time.Sleep(2 * clockTick) // so that the library trusts what it remembers
		record, err := library.NewInvocation(t.Context(), "", filepath.Join(dir, "main.ts"))
		must(t, err)
		hashes = append(hashes, record.Code)
		if result == "2" {
			must(t, store.Create(t.Context(), record))
		}
	}
	if hashes[0] != hashes[1] || hashes[1] == hashes[2] {
		t.Errorf("the hashes are %v", hashes)
	}
	for _, want := range []int{2, 1} {
		must(t, CollectCode(t.Context(), store))
		stored, err := store.Defined(t.Context(), codeKind)
		must(t, err)
		wantEqual(t, len(stored), want)
		for hash := range stored {
			long := time.Now().Add(-2 * keepUnusedCode)
			must(t, os.Chtimes(filepath.Join(options.Dir, "definitions", codeKind, hash), long, long))
		}
	}
	_, err := store.Definition(t.Context(), codeKind, hashes[2])
	must(t, err)
}

func TestAWarmWorkerKeepsNothingOfTheRunBefore(t *testing.T) {
	for name, c := range map[string]struct {
		leave  string
		starts int
	}{
		"what can be undone": {`globalThis.left = 1; globalThis.URL = 1; state++; await writeFile("f", "x");`, 1},
		"a global for good":  {`Object.defineProperty(globalThis, "left", { value: 1 });`, 3},
		"a built-in":         {`try { queueMicrotask.left = 1; } catch {}`, 1},
		"a closed global":    {`try { Object.preventExtensions(globalThis); } catch {}`, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.runner.KeepWarm = 1
			defer r.runner.Close()
			starts := 0
			start := r.runner.StartWorker
			r.runner.StartWorker = func(ctx context.Context) (*jshost.Worker, error) {
				starts++
				return start(ctx)
			}
			code := sourceOf(t, `let state = 0;`+mainOf(`
				console.count();
				const found = [queueMicrotask.left ?? typeof left,
					typeof URL, state, await listFiles(), Object.isExtensible(globalThis)];
				`+c.leave+`
				return found;`))
			code.Hash = "same"
			for _, id := range []string{"a", "b", "c"} {
				must(t, r.store.Create(t.Context(), NewInvocation(id, "main.ts", nil)))
				runCode(t, r.runner, r.store, id, code).wantResult(t, `["undefined", "function", 0, [], true]`)
				r.id = id
				wantEqual(t, consoleLine(r.entries()[0]).Message, "default: 1")
			}
			if c.starts > 0 {
				wantEqual(t, starts, c.starts)
			}
		})
	}
}
