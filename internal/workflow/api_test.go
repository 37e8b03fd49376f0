package workflow

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const helpers = `
const failure = async (f) => { try { await f(); return "no error"; } catch (e) { return e.code ?? e.message; } };
`

// Each of these must give its result live, and the same again when replayed.
func TestAPI(t *testing.T) {
	for name, c := range map[string]struct{ body, want, output string }{
		"files": {body: `
			await writeFile("a/b/é.txt", "héllo");
			const bytes = new Uint8Array([9, 0, 255, 9]).subarray(1, 3);
			const written = writeFileBytes("/a/../../raw", bytes);
			bytes.fill(1);
			await written;
			await writeFile("empty", "");
			const all = await listFiles();
			await removeFile("empty");
			return [await readFile("./a/b/é.txt"), [...await readFileBytes("raw")], all, await listFiles("a"),
				await listFiles("none"),
				await failure(() => readFile("empty")), await failure(() => removeFile("empty")),
					await failure(() => readFile("/etc/passwd")),
				await failure(() => writeFile("a", "x")), await failure(() => writeFile("raw/x", "x")),
					await failure(() => writeFile("n", 1))];`,
			want: `["héllo", [0,255], ["a/b/é.txt","empty","raw"], ["a/b/é.txt"], [], "ENOENT", "ENOENT", "ENOENT",
				"EISDIR", "ENOTDIR",
				"writeFile takes a string; use writeFileBytes for bytes"]`},
		"step values": {body: `
			const values = [undefined, null, new Date(0), {a: [1, undefined], f() {}}, "\ud800\0<"];
			const got = [];
			for (const value of values) got.push(await step("same name \ud800", () => value));
			const bytes = await step("bytes", () => new Uint8Array([1, 2]));
			return [got.slice(0, 4).map((v) => typeof v), got[2], got[3], got[4] === values[4],
				bytes instanceof Uint8Array && [...bytes],
				await failure(() => step("big", () => 1n))];`,
			want: `[["undefined","object","string","object"], "1970-01-01T00:00:00.000Z", {"a":[1,null]}, true, [1,2],
				"the result of step \"big\" cannot be stored as JSON: Do not know how to serialize a BigInt"]`},
		"a step that returns an ArrayBuffer keeps its bytes": {body: `
			const download = (body) => step("download", () => new Response(body).arrayBuffer());
			const buffers = [await download("hi"), await download(""), await step("outer", () => download("!"))];
			return buffers.map((buffer) => buffer instanceof ArrayBuffer && [...new Uint8Array(buffer)]);`,
			want: `[[104, 105], [], [33]]`},
		"step errors": {body: `
			class Declined extends Error { name = "Declined"; status = 402; self = this; }
			const thrown = [new Declined("no", {cause: new RangeError("funds")}), new TypeError("t"), "text", {a: 1}];
			const [a, b, c, d] = await Promise.all(thrown.map((e) => step("fail", () => { throw e; }).catch((e) => e)));
			return [a.name, a.message, a.status, a.cause instanceof RangeError, a.stack.includes("main.ts"),
				b instanceof TypeError, c, d];`,
			want: `["Declined", "no", 402, true, true, true, "text", {"a":1}]`},
		"rollback and retries": {body: `
			await writeFile("kept", "old");
			let tries = 0;
			const seen = await step("flaky", async () => {
				const before = await listFiles();
				log("try", ++tries);
				await writeFile("try" + tries, "x");
				if (tries < 3) { await removeFile("kept"); throw new Error("again"); }
				return [before, await listFiles()];
			}, {retries: 2});
			const last = await failure(() => step("hopeless", async () => { log("hopeless");
				await writeFile("kept", "new"); throw new Error("never"); }, {retries: 1}));
			return [seen, last, await listFiles(), await readFile("kept")];`,
			want: `[[["kept"],["kept","try3"]], "never", ` +
				`["kept","try3"], "old"]`, output: "try 1|try 2|try 3|hopeless|hopeless"},
		"a failure rolls back only its own step": {body: `
			const results = await Promise.allSettled([
				step("bad", async () => { await writeFile("bad", "x"); await sleep(30); log(await listFiles());
					throw new Error("no"); }),
				step("good", async () => { await writeFile("good", "x"); return listFiles(); }),
			]);
			return [results[1].value, await listFiles()];`,
			want: `[["good"], ["good"]]`, output: "[ 'bad' ]"},
		"nested steps": {body: `
			const inner = await step("outer", async () => {
				await step("kept", () => writeFile("kept", "x"));
				let tries = 0;
				await step("retried", async () => { await writeFile("try" + ++tries, "x");
					if (tries < 2) throw new Error("again"); }, {retries: 1});
				return failure(() => step("lost",
					async () => { await writeFile("lost", "x"); throw new Error("inner"); }));
			});
			await failure(() => step("undone",
				async () => { await step("nested", () => writeFile("undone", "x")); throw new Error("outer"); }));
			return [inner, await listFiles()];`,
			want: `["inner", ["kept","try2"]]`},
		"a sleep that a step leaves running is dropped": {body: `
			await step("leaky", () => { sleep(1).then(() => writeFile("late", "x")); });
			await sleep(20);
			return listFiles();`,
			want: `[]`},
		"the loser of a race is abandoned": {body: `
			return Promise.race([sleep(1e9), step("slow", () => sleep(1e9)), step("quick", () => "quick")]);`,
			want: `"quick"`},
		"bad calls": {body: `
			return Promise.all([() => step(1, () => {}), () => step("a"), () => step("a", () => {}, {retries: -1}),
				() => sleep("1"), () => sleep(NaN),
				() => hitl.wait({}), () => step("s",
					() => hitl.wait({title: "t"}))].map(async (f) => (await failure(f)).split(" ").slice(0,
					4).join(" ")));`,
			want: `["the name of a", "step takes a name", "the retries of a", "sleep takes a number",
				"sleep takes a number",
				"hitl.wait takes a request", "hitl.wait cannot be called"]`},
		"out of scope": {body: `
			return Promise.all([() => ai.llm("hi"), () => state.ports.get(1)].map(failure));`,
			want: `["ai.llm is not supported: Tide's ai, state and Argon calls are out of scope for nativesandbox",
				"state.ports.get is not supported: Tide's ai, state and Argon calls are out of scope for nativesandbox"
			]`},
		"console": {body: `log("a", 1, {b: [2]}); console.error("%d%%", 5); ` +
			`await step("s", () => console.warn("in")); console.log(); return 1;`,
			want: `1`, output: "a 1 { b: [ 2 ] }|5%|in|"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := newRig(t).complete(helpers + mainOf(c.body))
			got.wantResult(t, c.want)
			wantEqual(t, got.output, c.output)
		})
	}
}

func TestModuleShapes(t *testing.T) {
	for name, c := range map[string]struct{ code, want string }{
		"core": {`const schema = S.object({n: S.default(S.nat(), 2)});
			export default { schema, main: async (input: Infer<typeof schema>) => input.n };`, `2`},
		"defineWorkflow": {`import { defineWorkflow, S } from "tide";
			export default defineWorkflow({ input: S.object({n: S.default(S.nat(), 2)}), async run(input, ctx) {
				return [await ctx.step("s", () => input.n), Object.keys(ctx).sort().join(" ")]; } });`,
			`[2, "CancelledError NonRetryableError ai child env hitl listFiles llm log now readFile readFileBytes ` +
				`removeFile sandbox sleep sleepUntil step waitFor writeFile writeFileBytes"]`},
		"argon": {`import { defineWorkflow } from "tide";
			export default defineWorkflow({ argon: {}, run(input, ctx) {
				try { ctx.argon.Port.create(); } catch (e) { return [input, e.message.split(":")[0]]; } } });`,
			`[{}, "argon.Port.create is not supported"]`},
		"top-level operations": {`const n = await step("early", () => Math.random() < 1); ` +
			`export default () => n;`, `true`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newRig(t).complete(c.code).wantResult(t, c.want)
		})
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct{ code, failure, message string }{
		"thrown":    {mainOf(`throw new Error("boom")`), "exception", "boom"},
		"unhandled": {mainOf(`Promise.reject(new Error("stray")); await sleep(1e9)`), "exception", "stray"},
		"deadlock": {
			mainOf(`await step("stuck", () => new Promise(() => {}))`), "deadlock", "nothing can settle",
		},
		"not a workflow": {`export default { run() {} }`, "exception", "not a workflow"},
		"misnamed main":  {`export function run() {}`, "exception", "exports run but no workflow"},
		"no export":      {`function main() { log("never") }`, "exception", "its top level does nothing"},
		"cyclic result":  {mainOf(`const a = []; a.push(a); return a`), "exception", "result cannot be stored as JSON"},
		"deep result": {mainOf(`let a = []; for (let i = 0; i < 1001; ` +
			`i++) a = [a]; return a`), "exception", "1000 levels"},
		"huge step":   {mainOf(`await step("s", () => "x".repeat(33 << 20))`), "exception", "may journal 32 MiB"},
		"huge result": {mainOf(`return "x".repeat(17 << 20)`), CodeJournalLimit, "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.run(c.code).wantFailure(t, c.failure, c.message)
			wantEqual(t, r.record().Status, journal.StatusFailed)
		})
	}
}

func TestProfile(t *testing.T) {
	t.Parallel()
	newRig(t).complete(helpers+mainOf(`
		const problems = [];
		const check = (name, ok) => ok || problems.push(name);
		for (const name of ("Deno process WebAssembly SharedArrayBuffer Atomics WebSocket XMLHttpRequest Worker " +
			"navigator location window self setTimeout importScripts").split(" ")) {
			const { value, writable, configurable } = Object.getOwnPropertyDescriptor(globalThis, name);
			check(name, value === undefined && !writable && !configurable);
		}
		for (const name of ["fetch", "setInterval", "crypto", "require", "Temporal"]) check(name,
			!(name in globalThis));
		for (const type of [Object, Array, String, Number, Boolean, RegExp, Map, Set, WeakMap, WeakSet, Promise,
			Symbol, ArrayBuffer, DataView, Date, WeakRef,
			Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError, Int8Array,
				Uint8Array, Uint8ClampedArray, Int16Array,
			Uint16Array, Int32Array, Uint32Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array,
				Intl.DateTimeFormat]) {
			check(type.name, Object.isFrozen(type.prototype) && Object.isFrozen(type));
		}
		const tide = await import("tide");
		for (const [name, object] of Object.entries({ JSON, Math, Reflect, S, hitl, console, performance, step,
			random: Math.random, now: Date.now, define: tide.defineWorkflow })) {
			check(name, Object.isFrozen(object));
		}
		for (const f of [() => {}, async () => {}, function* () {}, async function* () {}]) {
			check(String(f), (await failure(() => f.constructor("1"))).startsWith("Function constructor is disabled"));
		}
		check("eval", (await failure(() => (0, eval)("1"))).startsWith("eval() is disabled"));
		const load = (specifier) => failure(() => import(specifier));
		check("https", await load("https://example.test/a.ts") ===
			"Importing from 'https://' is not allowed. Only local file imports are permitted.");
		check("node", await load("node:fs") !== "no error");
		return problems;
	`)).wantResult(t, `[]`)
}

// A newer V8 may bring a global that tells the time. Add one to this list only once you know that it does not.
func TestEachGlobalIsKnownToReplay(t *testing.T) {
	t.Parallel()
	newRig(t).complete(mainOf(`
		const known = `+"`"+`
			globalThis Object Function Array Number Boolean String Symbol BigInt Date Promise RegExp Proxy Reflect
			JSON Math Intl Map Set WeakMap WeakSet WeakRef FinalizationRegistry Iterator DisposableStack
			AsyncDisposableStack Error AggregateError EvalError RangeError ReferenceError SuppressedError SyntaxError
			TypeError URIError ArrayBuffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array
			Int32Array Uint32Array Float16Array Float32Array Float64Array BigInt64Array BigUint64Array Infinity NaN
			parseFloat parseInt isFinite isNaN eval escape unescape decodeURI decodeURIComponent encodeURI
			encodeURIComponent console performance step sleep hitl log readFile readFileBytes writeFile
			writeFileBytes removeFile listFiles S ai state now sleepUntil waitFor child sandbox CancelledError
			NonRetryableError AbortController AbortSignal atob btoa Blob File CompressionStream DecompressionStream
			DOMException TextDecoder TextEncoder TextDecoderStream TextEncoderStream CloseEvent CustomEvent ErrorEvent
			MessageEvent ProgressEvent Event EventTarget FormData Headers Request Response ByteLengthQueuingStrategy
			CountQueuingStrategy TransformStream TransformStreamDefaultController ReadableByteStreamController
			ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController
			ReadableStreamDefaultReader WritableStream WritableStreamDefaultController WritableStreamDefaultWriter
			structuredClone URL URLPattern URLSearchParams queueMicrotask`+"`"+`.split(/\s+/);
		const present = Object.getOwnPropertyNames(globalThis).filter((name) => globalThis[name] !== undefined);
		return present.filter((name) => !known.includes(name));
	`)).wantResult(t, `[]`)
}

func TestClockIsFrozenAndRandomRepeats(t *testing.T) {
	t.Parallel()
	code := mainOf(`
		const format = new Intl.DateTimeFormat("en", { second: "numeric", fractionalSecondDigits: 3 });
		class Later extends Date {}
		const first = Math.random();
		await sleep(5);
		const inStep = await step("s", () => [Date.now(), Math.random(), Math.random()]);
		return {
			times: [Date.now(), +new Date(), +new Later(), +new (new Date().constructor)(),
				Date.prototype.constructor.now(), inStep[0]],
			checks: [Date() === new Date().toString(), format.format() === format.format(Date.now()),
				performance.now() === 0, new Later() instanceof Date,
				JSON.stringify(format.formatToParts()) === JSON.stringify(format.formatToParts(Date.now())),
					+new Date(5) === 5, Date.UTC(1970) === 0],
			randoms: [first, inStep[1], inStep[2], Math.random()],
		};`)
	seen := map[float64]bool{}
	for range 2 {
		r := newRig(t)
		var got struct {
			Times   []int64
			Checks  []bool
			Randoms []float64
		}
		must(t, json.Unmarshal(r.complete(code).Result, &got))
		for _, at := range got.Times {
			wantEqual(t, at, r.record().StartedAt.UnixMilli())
		}
		wantEqual(t, got.Checks, []bool{true, true, true, true, true, true, true})
		for _, number := range got.Randoms {
			if seen[number] || number < 0 || number >= 1 {
				t.Errorf("Math.random gave %v", got.Randoms)
			}
			seen[number] = true
		}
	}
}

func TestLimits(t *testing.T) {
	t.Run("cpu", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		r.runner.Limits.CPUTime = 300 * time.Millisecond
		got := r.run(mainOf(`await step("done", () => 1); log("spinning"); for (let i = 0; i < 1e11; i++);`))
		got.wantFailure(t, jsproto.CodeCPULimit, "--cpu-time-limit-ms")
		wantEqual(t, got.output, "spinning")
		wantEqual(t, len(r.entries()), 3)
	})
	t.Run("heap", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		r.runner.Limits.HeapMiB = 16
		r.run(mainOf(`const all = []; for (let i = 0; i < 3e6; i++) all.push({i});`)).
			wantFailure(t, jsproto.CodeHeapLimit, "--max-heap-mib")
	})
	t.Run("sleep counts toward none", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		r.runner.Limits.CPUTime = 2 * time.Second
		r.runner.Limits.WallClock = 2 * time.Second
		r.complete(mainOf(`await Promise.all([sleep(2500), step("s", () => sleep(2500))]);`))
	})
	t.Run("files", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		r.runner.Limits.VFSTotalBytes = 100
		r.runner.Limits.VFSFileBytes = 60
		code := helpers + mainOf(`
			const write = (name, size) => writeFile(name, "x".repeat(size));
			const together = await Promise.all(["a",
				"b"].map((name) => failure(() => step(name, () => write(name, 60)))));
			return [together, await failure(() => write("c", 61)), await failure(() => write("c", 41)),
				await listFiles()];`)
		r.complete(code).wantResult(t, `[["no error","ENOSPC"], "ENOSPC", "ENOSPC", ["a"]]`)
		r.runner.Limits.VFSFileBytes = 10
		r.run(code).wantFailure(t, codeMismatch, "files cannot be rebuilt")
	})
	t.Run("entries", func(t *testing.T) {
		full := &recorder{length: maxEntries - 1}
		ending := full.add(make([]journal.Entry, 2))
		if ending == nil || !strings.Contains(ending.Error.Message, "journal is full") || full.dirty {
			t.Errorf("got %+v", ending)
		}
	})
}

func TestHostileWorkerMessagesAreRefused(t *testing.T) {
	for _, text := range []string{
		``,
		`{}`,
		`[]`,
		`{"commit":[]}`,
		"{\"commit\":[{\"result\":\"\xff\"}]}",
		`{"input":1}`,
		`{"end":{"status":"pending"}}`,
		`{"end":{"status":"failed"}}`,
		`{"end":{"status":"running"}}`,
		`{"end":{"status":"waitingHuman"}}`,
		`{"end":{"status":"running","wakeAt":9000000000000000}}`,
		`{"end":{"status":"waitingHuman","waits":[{"answer":{"action":"approved"}}]}}`,
	} {
		claim := &Claim{Record: journal.Invocation{State: journal.State{Input: json.RawMessage(`{}`)}}}
		if _, err := newRecorder(claim, nil).handle(t.Context(), []byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
