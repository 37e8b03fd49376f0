package workflow

import (
	"os"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

func TestAnUnknownStepOptionIsAnError(t *testing.T) {
	for name, c := range map[string]struct{ call, want string }{
		"misspelt":       {`step("pay", body, { retires: 3 })`, `step "pay" has the unknown option "retires"`},
		"beside retries": {`step("pay", body, { retries: Infinity, delay: 5 })`, `unknown option "delay"`},
		"not an object":  {`step("pay", body, 3)`, `the options of step "pay" must be an object`},
		"nested":         {`step("outer", () => step("pay", body, { retires: 3 }))`, `unknown option "retires"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := newRig(t).run(mainOf(`const body = () => log("ran"); await ` + c.call))
			got.wantFailure(t, "exception", c.want)
			wantEqual(t, got.output, "")
		})
	}
}

func TestAStepRunsOnceItsOptionIsCorrected(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run(mainOf(`return step("pay", () => "paid", { retires: 3 })`)).wantFailure(t, "exception", "retires")
	r.complete(mainOf(`return step("pay", () => "paid", { retries: 3 })`)).wantResult(t, `"paid"`)
}

func TestAStepThatNobodyAwaitedIsFinishedOrReported(t *testing.T) {
	for name, c := range map[string]struct {
		body, output string
		unfinished   []string
	}{
		"forgotten": {body: `step("a", () => log("a"))`, output: "a"},
		"sleeping":  {body: `step("a", async () => { await sleep(20); log("a"); })`, output: "a"},
		"retried": {
			body:   `let tries = 0; step("a", () => { if (++tries < 2) throw new Error(); log("a"); }, { retries: 1 })`,
			output: "a",
		},
		"chains in forEach": {
			body:   `[1, 2].forEach(async (n) => { await step("a", () => n); await step("b", () => log(n)); })`,
			output: "1|2",
		},
		"after a file": {body: `writeFile("f", "x").then(() => step("a", () => log("a")))`, output: "a"},
		"nested": {
			body: `
				await step("outer", () => {
					step("inner", async () => { await sleep(5); await writeFile("f", "x"); });
				});
				log(await readFile("f"));`,
			output: "x",
		},
		"too slow": {
			body:   `step("slow", () => sleep(1e9)); step("quick", () => log("quick"))`,
			output: "quick", unfinished: []string{"slow"},
		},
		"stuck": {body: `step("stuck", () => new Promise(() => {}))`, unfinished: []string{"stuck"}},
		"the loser of a race": {
			body:       `await Promise.race([step("slow", () => sleep(1e9)), sleep(1)])`,
			unfinished: []string{"slow"},
		},
		"nested and too slow": {
			body:       `await step("a", () => step("b", () => { step("slow", () => sleep(1e9)); }))`,
			unfinished: []string{"slow"},
		},
		"an endless chain": {
			body: `
				const ten = () => Promise.all(Array.from({ length: 10 }, () => step("again", () => {})));
				(async () => { for (;;) await ten(); })()`,
			unfinished: []string{"again"},
		},
		"an endless nested chain": {
			body:       `await step("a", () => { (async () => { for (;;) await step("again", () => {}); })(); })`,
			unfinished: []string{"again"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			got := r.complete(mainOf(c.body + `; return "done";`))
			got.wantResult(t, `"done"`)
			wantEqual(t, got.output, c.output)
			wantEqual(t, got.UnfinishedSteps, c.unfinished)
			wantEqual(t, Summarize(r.record()).UnfinishedSteps, c.unfinished) // as the replay left it
		})
	}
}

func TestEndlessRetriesDoNotHoldUpTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.skipSleeps = true
	got := r.complete(mainOf(`step("hopeless", () => { throw new Error("no"); }, { retries: Infinity })`))
	wantEqual(t, got.UnfinishedSteps, []string{"hopeless"})
}

func TestTheFailureOfAStepThatNobodyAwaitedFailsTheWorkflow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	got := r.run(mainOf(`step("pay", () => { throw new Error("declined"); }); return 1;`))
	got.wantFailure(t, "exception", "declined")
	wantEqual(t, r.complete(mainOf(`step("pay", () => log("paid")); return 1;`)).output, "paid")
}

func TestAStepThatNobodyAwaitedOutlivesACrash(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.interrupt(mainOf(`step("a", async () => { log("begun"); await sleep(4000); })`), "begun")
	wantEqual(t, r.complete(mainOf(`step("a", () => log("ended"))`)).output, "ended")
}

// The fixture's workflow has an unknown step option, steps that it never awaits, and a rounded integer.
func TestReplaysAVersion1JournalOfALaxWorkflow(t *testing.T) {
	t.Parallel()
	options := stores.Options{Kind: "fs", Dir: t.TempDir()}
	must(t, os.CopyFS(options.Dir, os.DirFS("testdata/v1-lax")))
	code, err := os.ReadFile("testdata/v1-lax/main.ts")
	must(t, err)
	r := &rig{t: t, runner: newRunner(t), store: journaltest.Open(t, options), id: "fixture"}
	got := r.complete(string(code))
	got.wantResult(t, `{"paid": "paid", "id": 9007199254740992}`)
	wantEqual(t, got.appended, 0)
	wantEqual(t, got.UnfinishedSteps, []string{"forgotten"})
}
