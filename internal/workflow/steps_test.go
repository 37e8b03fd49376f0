package workflow

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Each of these must give its result live, and the same again when replayed.
func TestWhatWorkflowsCanCountOn(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"pure Web APIs": {`
			const order = [];
			queueMicrotask(() => order.push("microtask"));
			const controller = new AbortController();
			controller.signal.onabort = (event) => order.push(event.timeStamp);
			controller.abort();
			await step("upload", () => new Response(new FormData()).text());
			const form = new FormData();
			form.set("a", new File(["x"], "f"));
			const sent = await new Response(form).text();
			await step(sent, () => {}); // a replay must find the same boundary
			const zipped = new Blob(["hi"]).stream().pipeThrough(new CompressionStream("gzip"));
			return [new URL("http://a.test/x?n=1").searchParams.get("n"), btoa(atob("aGk=")), order,
				new TextDecoder().decode(new TextEncoder().encode("é")), structuredClone(new Map([[1, 2]])).get(1),
				await new Response(zipped.pipeThrough(new DecompressionStream("gzip"))).text(),
				new URLPattern({ pathname: "/:a" }).exec("http://a.test/b").pathname.groups.a,
				(await failure(() => AbortSignal.timeout(1))).includes("inside a step")];`,
			`["1", "aGk=", [0, "microtask"], "é", 2, "hi", "b", true]`},
		"a polyfill may replace a Web API": {`globalThis.TextEncoder = "mine"; return TextEncoder;`, `"mine"`},
		"time passes for now and not for Date": {`
			const [before, frozen] = [await now(), Date.now()];
			await sleep(30);
			const between = await now();
			await sleepUntil(new Date(between + 30));
			await sleepUntil("2001-01-01T00:00:00Z");
			const inStep = await step("s", async () => {
				const began = await now();
				await sleep(5);
				return await now() - began;
			});
			await step(String(between), () => {}); // a replay must find the same time
			return [between - before >= 30, await now() - between >= 30, inStep >= 5, Date.now() === frozen,
				(await failure(() => sleepUntil("soon"))).startsWith("sleepUntil takes")];`,
			`[true, true, true, true, true]`},
		"a timeout ends an attempt, aborts its signal and drops its files": {`
			const seen = [];
			const result = await step("slow", async ({ attempt, signal }) => {
				signal.onabort = () => seen.push(signal.reason.name);
				await writeFile("try" + attempt, "x");
				if (attempt === 1) await sleep(1e9);
				return [...seen];
			}, { timeout: 300, retries: 1 });
			const error = await step("stuck", () => new Promise(() => {}), { timeout: 1 }).catch((e) => e);
			return [result, await listFiles(), error.name, error.message];`,
			`[["TimeoutError"], ["try2"], "TimeoutError", "step \"stuck\" timed out after 1 ms"]`},
		"an error that is not retried": {`
			class Declined extends NonRetryableError { name = "Declined"; }
			const body = ({ attempt }) => { throw new Declined("try " + attempt); };
			const error = await step("outer", () => step("pay", body, { retries: 3 }), { retries: 3 }).catch((e) => e);
			return [error.name, error.message, error instanceof NonRetryableError];`,
			`["Declined", "try 1", true]`},
		"a key is the same for each attempt, and for no other step": {`
			const keys = [];
			const flaky = ({ idempotencyKey, attempt }) => {
				keys.push(idempotencyKey);
				if (attempt === 1) throw new Error("again");
				return keys.splice(0);
			};
			const options = { retries: 1, backoff: 0 };
			const all = [await step("a", flaky, options), await step("a", flaky, options),
				...await step("outer", async () => [await step("a", flaky, options), await step("a", flaky, options)])];
			return [all.every(([first, second]) => first === second), new Set(all.flat()).size];`,
			`[true, 4]`},
		"errors keep the errors that they hold": {`
			const rejections = () => [Promise.reject(Error("a")), Promise.reject(RangeError("b"))];
			const any = await step("s", () => Promise.any(rejections())).catch((e) => e);
			const loop = Object.assign(new Error("outer"), { details: { list: [1, new TypeError("deep")] } });
			loop.details.list[1].cause = loop;
			const held = await step("s", () => { throw loop; }).catch((e) => e.details.list[1]);
			const plain = await step("s", () => { throw { why: new SyntaxError("plain") }; }).catch((e) => e.why);
			return [any instanceof AggregateError, Object.keys(any), any.errors[1] instanceof RangeError,
				...[...any.errors, held, plain].map(String)];`,
			`[true, [], true, "Error: a", "RangeError: b", "TypeError: deep", "SyntaxError: plain"]`},
		"a failure may be awaited late": {`
			const fail = () => step("a", async () => { throw Error("no"); });
			const early = [fail(), (async () => { await fail(); })(), readFile("missing")];
			await step("b", () => sleep(50));
			const inner = await step("c", async () => { const a = fail(); await sleep(20); return failure(() => a); });
			return [...await Promise.all(early.map((promise) => failure(() => promise))), inner];`,
			`["no", "no", "ENOENT", "no"]`},
		"a nested failure that nothing awaits fails the step": {`
			return failure(() => step("outer", () => { step("a", () => { throw Error("lost"); }); }));`, `"lost"`},
		"a queue that steps share names the step that had ended": {`
			const jobs = [];
			const next = () => jobs[0]?.().finally(() => { jobs.shift(); next(); });
			const enqueue = (job) => new Promise((resolve, reject) => {
				if (jobs.push(() => job().then(resolve, reject)) === 1) next();
			});
			const queued = (name) => step(name,
				() => enqueue(async () => { await sleep(20); await writeFile(name, "1"); }));
			const [a, b] = await Promise.all(["a", "b"].map((name) => failure(() => queued(name))));
			return [a, b.split(",")[0]];`,
			`["no error", "step \"a\" has ended"]`},
		"a step cannot undo a write that it never saw": {`
			let chain = Promise.resolve();
			const append = (file, name, options) => step(name, () => chain = chain.then(async () =>
				writeFile(file, await readFile(file).catch(() => "") + name)), options);
			const lost = await Promise.allSettled([append("f", "a"), append("/x/../f", "b")]);
			await Promise.all([append("g", "a", { retries: 1 }), append("g", "b", { retries: 1 })]);
			await Promise.all(["a", "b"].map((name) => step(name, () => writeFile("blind", name))));
			return [lost[1].reason.code, lost[1].reason.path,
				...await Promise.all(["f", "g", "blind"].map((f) => readFile(f)))];`,
			`["ECONFLICT", "f", "a", "ab", "b"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newRig(t).complete(helpers+mainOf(c.body)).wantResult(t, c.want)
		})
	}
}

func TestAFailureThatIsNeverAwaitedFailsTheWorkflowAtItsEnd(t *testing.T) {
	t.Parallel()
	got := newRig(t).run(mainOf(`step("a", () => { throw Error("no"); }); await sleep(20); log("went on");`))
	got.wantFailure(t, "exception", "no")
	wantEqual(t, got.output, "went on")
}

func TestADeadlockNamesTheStepThatHadEnded(t *testing.T) {
	t.Parallel()
	newRig(t).run(mainOf(`
		let shared;
		await step("a", () => { shared = new Promise((resolve) => sleep(20).then(resolve)); });
		await step("b", () => shared);`)).wantFailure(t, "deadlock", `stuck: "b"`, `that they began: "a"`)
}

func TestBackoffGrowsToItsCapWithJitter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.skipSleeps = true
	var pauses []int
	must(t, json.Unmarshal(r.complete(mainOf(`
		const times = [];
		return step("s", async ({ attempt }) => {
			times.push(await now());
			if (attempt < 8) throw new Error("again");
			return times.slice(1).map((time, i) => Math.round((time - times[i]) / 60_000));
		}, { retries: 9, backoff: { initial: 6e6, factor: 3, max: 6e7, jitter: 0.25 } });`)).Result, &pauses))
	for i, most := range []int{100, 300, 900, 1000, 1000, 1000, 1000} {
		if pauses[i] > most || pauses[i] < most*3/4 {
			t.Errorf("the pauses are %v minutes", pauses)
		}
	}
	if len(slices.Compact(pauses[3:])) == 1 {
		t.Errorf("the pauses have no jitter: %v", pauses)
	}
}

func TestALongPauseGivesUpItsWorkerAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.SuspendAfter = time.Second
	code := mainOf(`await step("s", () => { log("try"); throw Error("no"); }, { retries: 1, backoff: 3600_000 });`)
	first, second := r.run(code), r.run(code)
	wantEqual(t, []journal.Status{first.Status, second.Status}, []journal.Status{"running", "running"})
	wantEqual(t, []string{first.output, second.output}, []string{"try", ""})
	wantEqual(t, second.WakeAt, first.WakeAt)
}

func TestAnIdempotencyKeyOutlivesACrash(t *testing.T) {
	t.Parallel()
	code := func(pause string) string {
		return mainOf(`return step("s", async ({ idempotencyKey }) => {
			log(idempotencyKey); log("begun"); await sleep(` + pause + `); });`)
	}
	r := newRig(t)
	r.interrupt(code("1e9"), "begun")
	want := digestOf(r.record()) + "-0|begun"
	wantEqual(t, r.complete(code("0")).output, want)
	if newRig(t).complete(code("0")).output == want {
		t.Error("another invocation of the same id has the same key")
	}
}
