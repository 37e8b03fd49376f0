package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

func TestConcurrentChainsReplayInTheirLiveOrder(t *testing.T) {
	t.Parallel()
	code := mainOf(`
		const wait = (ms) => { log("body"); return sleep(ms); };
		const o = [];
		await Promise.all([90, 10, 50].map(async (ms) => {
			await step("s" + ms, () => wait(ms));
			o.push(ms);
			await step("t" + ms, () => (log("body"), ms));
		}));
		return o.join();`)
	r := newRig(t)
	live, replay := r.run(code), r.run(code)
	live.wantResult(t, `"10,50,90"`)
	replay.wantResult(t, `"10,50,90"`)
	wantEqual(t, strings.Count(live.output, "body"), 6)
	wantEqual(t, replay.output, "")
}

// tangle does what its seed says, in five racing chains, and returns all that it saw, in order.
var tangle = mainOf(`
	const pick = (n) => Math.floor(Math.random() * n);
	const seen = [];
	const file = () => "f" + pick(4);
	const actions = [
		() => sleep(pick(4)),
		() => writeFile(file(), "top" + seen.length),
		() => readFile(file()),
		() => removeFile(file()),
		() => listFiles(),
		async () => { for (let i = pick(5); i > 0; i--) await null; log("line"); },
		() => step("work", async () => { await sleep(pick(4)); await writeFile(file(), "step" + pick(99));
			if (pick(4) === 0) throw new Error("no"); return listFiles(); }),
		() => Promise.race([sleep(pick(3)), step("racer", async () => { await sleep(pick(3)); return pick(99); })]),
	];
	await Promise.all([0, 1, 2, 3, 4].map(async (chain) => {
		for (let i = 0; i < 8; i++) seen.push([chain, await actions[pick(actions.length)]().catch((e) => e.message),
			pick(99)]);
	}));
	return seen;`)

func TestAnyPrefixOfAJournalCarriesOnAndReplays(t *testing.T) {
	for seed := range uint32(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			seeded := func(prefix []journal.Entry) *rig {
				r := newRig(t)
				claim, err := ClaimInvocation(t.Context(), r.store, r.id, 0)
				must(t, err)
				defer claim.Release()
				claim.Record.Seed = [4]uint32{seed, 1, 2, 3}
				must(t, errors.Join(claim.save(t.Context()), claim.lease.Append(t.Context(), prefix)))
				return r
			}
			whole := seeded(nil)
			whole.complete(tangle)
			entries := whole.entries()
			for cut := 1 + int(seed); cut < len(entries); cut += len(entries) / 5 {
				for entries[cut-1].Within != 0 { // a step commits as one unit
					cut++
				}
				r := seeded(entries[:cut])
				r.complete(tangle)
				wantEqual(t, r.entries()[:cut], entries[:cut])
			}
		})
	}
}

func TestCarriesOnWithTheFilesOfSkippedSteps(t *testing.T) {
	t.Parallel()
	code := func(pause string) string {
		return mainOf(`
			await writeFile("top", "1"); await writeFile("gone", "x");
			await step("first", async () => { log("first"); await writeFileBytes("d/step", new Uint8Array([50]));
				await removeFile("gone"); });
			return step("second", async () => { log("second"); await sleep(` + pause + `);
				return [await listFiles(), await readFile("top"), await readFile("d/step")]; });`)
	}
	r := newRig(t)
	r.interrupt(code("1e9"), "second")
	wantEqual(t, r.record().Status, journal.StatusRunning)
	got := r.complete(code("0"))
	got.wantResult(t, `[["d/step","top"], "1", "2"]`)
	wantEqual(t, got.output, "second")
}

func TestSleepWaitsOnlyForWhatIsLeft(t *testing.T) {
	t.Parallel()
	const hour = time.Hour
	r := newRig(t)
	code := mainOf(`await sleep(3600_000); return "rested";`)
	until := now().Add(1500 * time.Millisecond)
	claim, err := ClaimInvocation(t.Context(), r.store, r.id, 0)
	must(t, err)
	args := fmt.Appendf(nil, `{"ms":%d,"until":%d}`, hour.Milliseconds(), until.UnixMilli())
	must(t, claim.lease.Append(t.Context(), []journal.Entry{{Op: opSleep, Args: args}}))
	claim.Release()
	r.complete(code).wantResult(t, `"rested"`)
	if time.Now().Before(until) {
		t.Error("it woke early")
	}

	// However often it is begun again, a sleep ends when it was first going to.
	r = newRig(t)
	r.options.SuspendAfter = time.Second
	first, second := r.run(code), r.run(code)
	wantEqual(t, second.WakeAt, first.WakeAt)
	earliest := r.record().StartedAt.Add(hour)
	if first.Status != journal.StatusRunning || first.WakeAt.Before(earliest) ||
		first.WakeAt.After(time.Now().Add(hour)) {
		t.Errorf("%s until %v", first.Status, first.WakeAt)
	}
}

func TestRetriesAreCountedAcrossRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.interrupt(
		mainOf(
			`let n = 0; await step("s", async () => { log("try" + ++n); if (n === 3) await sleep(1e9); `+
				`throw new Error("no"); }, {retries: 3});`,
		),
		"try3",
	)
	got := r.run(mainOf(`await step("s", () => { log("try"); throw new Error("no"); }, {retries: 3});`))
	got.wantFailure(t, "exception", "no")
	wantEqual(t, got.output, "try|try")
}

func TestMismatchNamesThePositionAndChangesNothing(t *testing.T) {
	t.Parallel()
	const original = `log("hello"); await step("a", () => log("in")); await writeFile("f", "x"); await sleep(1);`
	r := newRig(t)
	r.complete(mainOf(original))
	entries := r.entries()
	record := r.record()
	for _, c := range []struct{ old, new, want string }{
		{`step("a"`, `step("b"`, `at position 2 the journal has op_step_begin "a", ` +
			`but the code asked for op_step_begin "b"`},
		{`log("hello");`, ``, `at position 1 the journal has op_console, but the code asked for op_step_begin "a"`},
		{`"f"`, `"g"`, `at position 5 the journal has op_write_file "f", but the code asked for op_write_file "g"`},
		{`await step`, `step`, `at position 4 the journal has op_step_complete "a", ` +
			`but the code asked for op_write_file "f"`},
		{`await sleep(1);`, ``, `at position 6 the journal has op_set_timeout, but the code returned`},
		{`await sleep(1);`, `throw new Error("oops")`, `at position 6 the journal has op_set_timeout, ` +
			`but the code failed (oops)`},
		{`await sleep(1);`, `await new Promise(() => {})`, `at position 6 the journal has op_set_timeout, ` +
			`but the code asked for nothing`},
	} {
		r.run(mainOf(strings.Replace(original, c.old, c.new, 1))).wantFailure(t, codeMismatch, c.want)
		wantEqual(t, r.entries(), entries)
		wantEqual(t, r.record(), record)
	}

	safe := strings.NewReplacer("hello", "reworded", `log("in")`, "42", "sleep(1);", `sleep(2); log("added");`).
		Replace(original)
	wantEqual(t, r.complete(mainOf(safe)).output, "added")
}

func TestAFailedInvocationCarriesOnAfterAFix(t *testing.T) {
	t.Parallel()
	code := func(second, after string) string {
		return mainOf(
			`await step("first", () => log("first")); ` +
				`const n = await step("second", () => { log("second"); ` + second + ` });` + after,
		)
	}
	r := newRig(t)
	for _, output := range []string{"first|second", "second"} {
		got := r.run(code(`throw new Error("bug")`, ""))
		got.wantFailure(t, "exception", "bug")
		wantEqual(t, got.output, output)
	}
	r.run(mainOf(`await step("other", () => {})`)).wantFailure(t, codeMismatch)
	got := r.run(code(`return 7`, `return n.no.such`))
	got.wantFailure(t, "exception", "such")
	wantEqual(t, got.output, "second")
	r.complete(code(`return 8`, `return n`)).wantResult(t, `7`)

	// Once the workflow has acted on a failure, the failure stands.
	r = newRig(t)
	acts := func(body string) string {
		return mainOf(`try { await step("s", () => { ` + body + ` }); } finally { await step("undo", () => {}); }`)
	}
	r.run(acts(`throw new Error("bug")`)).wantFailure(t, "exception", "bug")
	r.run(acts(``)).wantFailure(t, "exception", "bug")
}

func TestHumanWaits(t *testing.T) {
	t.Parallel()
	code := mainOf(`
		log("before");
		const first = await hitl.wait({ title: "Ship?", tags: ["a"] });
		const order = [];
		await Promise.all(["x", "y"].map(async (title) => order.push(title + (await hitl.wait({ title })).action)));
		return [first.action, first.payload, first.comment, first.resolvedBy,
			Date.parse(first.resolvedAt) >= Date.now(), order];`)
	r := newRig(t)
	suspended := r.run(code)
	wantEqual(t, suspended.Status, journal.StatusWaitingHuman)
	wantEqual(t, string(suspended.Waits[0].Request), `{"title":"Ship?","tags":["a"]}`)
	wantEqual(t, r.run(code).Waits, suspended.Waits)

	r.answer("", journal.Answer{Action: "approved", Payload: json.RawMessage(`{"n":1}`), ResolvedBy: new("ana")})
	both := r.run(code)
	wantEqual(t, both.output, "")
	wantEqual(t, []int{both.Waits[0].Ordinal, both.Waits[1].Ordinal}, []int{1, 2})
	r.prepare = func(claim *Claim) {
		for task, want := range map[string]error{"": ErrWhichWait, suspended.Waits[0].TaskID: ErrNotWaiting} {
			if _, err := claim.Answer(t.Context(), task, journal.Answer{}); !errors.Is(err, want) {
				t.Errorf("answering %q: %v", task, err)
			}
		}
		_, err := claim.Answer(t.Context(), both.Waits[1].TaskID, journal.Answer{Action: "2"})
		must(t, err)
	}
	wantEqual(t, r.run(code).Waits, both.Waits[:1])
	r.answer("", journal.Answer{Action: "1"})
	r.complete(code).wantResult(t, `["approved", {"n":1}, null, "ana", true, ["y2","x1"]]`)
}

func TestAnAnswerRacesASleepByWhenItWasGiven(t *testing.T) {
	t.Parallel()
	code := mainOf(
		`return Promise.race([hitl.wait({ title: "t" }).then((a) => a.action), sleep(1500).then(() => "expired")]);`,
	)
	for offset, want := range map[time.Duration]string{-time.Millisecond: `"approved"`, time.Millisecond: `"expired"`} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.runner.Limits.WallClock = 0
			suspended := r.run(code)
			if suspended.Status != journal.StatusWaitingHuman {
				suspended.wantResult(t, `"expired"`) // on a machine that stalled for all of the sleep
				return
			}
			time.Sleep(time.Until(suspended.WakeAt))
			r.prepare = func(claim *Claim) {
				claim.Record.Waits[0].Answer = &journal.Answer{
					Action:     "approved",
					ResolvedAt: suspended.WakeAt.Add(offset),
				}
			}
			r.complete(code).wantResult(t, want)
		})
	}
}

func TestAJournalLargerThanTheHeapReplays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.runner.Limits.HeapMiB = 16
	r.complete(mainOf(`
		let total = 0;
		for (let i = 0; i < 24; i++) total += (await step("s", () => "x".repeat(1 << 20))).length;
		for (let i = 0; i < 5000; i++) log(i);
		return total;`)).wantResult(t, fmt.Sprint(24<<20))
}

// The fixture has every kind of entry, and a result that depends on Math.random.
func TestReplaysAVersion1Journal(t *testing.T) {
	t.Parallel()
	options := stores.Options{Kind: "fs", Dir: t.TempDir()}
	must(t, os.CopyFS(options.Dir, os.DirFS("testdata/v1")))
	code, err := os.ReadFile("testdata/v1/main.ts")
	must(t, err)
	r := &rig{t: t, runner: newRunner(t), store: journaltest.Open(t, options), id: "fixture"}
	want := r.record().Result
	got := r.run(string(code))
	got.wantResult(t, string(want))
	wantEqual(t, got.appended, 0)

	var events []string
	entries := r.entries()
	for i := range entries {
		event, detail := Narrate(entries, i)
		event, _, _ = strings.Cut(event, " after ")
		events = append(events, event+": "+detail)
	}
	for _, want := range []string{
		"log: hello",
		"write: top.txt",
		"read failed: ENOENT: '/missing': no such file or directory",
		`step "flaky" will retry: again`,
		`step "fixed" failed: bug`,
		`step "fixed" was reopened: `,
		`step "fixed" completed: "fixed"`,
		"sleep: 5ms",
		"human answered: approved by ana",
	} {
		if !slices.Contains(events, want) {
			t.Errorf("%q is not in %q", want, events)
		}
	}
}

// BenchmarkReplay should show the same time per step at each length, once the worker's start is spread thin.
func BenchmarkReplay(b *testing.B) {
	for _, steps := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("steps=%d", steps), func(b *testing.B) {
			r := newRig(b)
			var entries []journal.Entry
			for n := range steps {
				entries = append(entries, journal.Entry{Op: opStepBegin, Name: "s"}, journal.Entry{
					Op: opStepComplete, Name: "s", Ref: 2*n + 1, Result: json.RawMessage(`{"step":"s","value":1}`),
					Args: fmt.Appendf(nil, `[{"op":"write","path":"/f%d","data":"eA=="}]`, n%5000),
				})
			}
			lease, err := r.store.Acquire(b.Context(), r.id)
			must(b, err)
			must(b, lease.Append(b.Context(), entries))
			lease.Release()
			code := mainOf(
				fmt.Sprintf(
					`let sum = 0; for (let i = 0; i < %d; i++) sum += await step("s", () => 0); return sum;`,
					steps,
				),
			)
			for b.Loop() {
				r.run(code).wantResult(b, fmt.Sprint(steps))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*steps), "µs/step")
		})
	}
}
