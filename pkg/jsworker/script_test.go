package jsworker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func runWith(t *testing.T, code string, adjust func(*jsproto.Limits)) jstest.Result {
	t.Helper()
	limits := jsproto.DefaultLimits()
	adjust(&limits)
	return jstest.Run(t, jshost.Config{Source: jstest.Source(t, code), Settings: jsproto.Settings{Limits: limits}})
}

func TestAScriptRunsUntilNothingIsLeft(t *testing.T) {
	expectOutput(t, `
		const order: string[] = [];
		setTimeout(() => console.log(order.join()), 300);
		clearTimeout(setTimeout(() => order.push("cleared"), 1));
		let ticks = 0;
		await new Promise<void>((resolve) => {
			const interval = setInterval(() => { order.push("tick"); if (++ticks === 2) { clearInterval(interval);
				resolve() } }, 1);
			queueMicrotask(() => order.push("microtask"));
		});
		order.push("awaited");`, "microtask,tick,tick,awaited")
}

func TestUncaughtErrorsNameTheTypeScriptLine(t *testing.T) {
	for name, test := range map[string]struct{ code, want string }{
		"thrown": {"type T = number;\ninterface I { a: T }\nfunction f(i: I) {\n" +
			"  throw new RangeError('no ' + i.a);\n}\nf({ a: 1 });", "RangeError: no 1\n    at f (main.ts:4:9)"},
		"in a timer": {"type T = 1;\nsetTimeout(() => { null.x }, 1); setTimeout(() => console.log('late'), 5000)",
			"main.ts:2:"},
		"rejected": {"type T = 1;\nPromise.reject(new Error('lost'))",
			"Uncaught (in promise) Error: lost\n    at main.ts:2:16"},
		"never ready": {"await new Promise(() => {})", "top-level await never resolved"},
		"recursion":   {"function f() { f() }\nf()", "RangeError: Maximum call stack size exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			result := runWith(t, test.code, func(*jsproto.Limits) {})
			if result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, test.want) {
				t.Errorf("got %+v, want status 1 and %q", result, test.want)
			}
		})
	}
}

func TestEachLimitHasItsName(t *testing.T) {
	heap := func(l *jsproto.Limits) { l.HeapMiB = 32 }
	cpu := func(l *jsproto.Limits) { l.CPUTime = 200 * time.Millisecond }
	wall := func(l *jsproto.Limits) { l.WallClock = time.Second }
	for name, test := range map[string]struct {
		code   string
		adjust func(*jsproto.Limits)
		want   string
	}{
		"a loop": {"for (;;);", cpu, jsproto.CodeCPULimit},
		"a loop that catches": {"for (;;) try { for (;;); } catch {} finally { continue }", cpu,
			jsproto.CodeCPULimit},
		"endless microtasks": {"for (;;) await 0", cpu, jsproto.CodeCPULimit},
		"endless rejections": {"for (;;) Promise.reject(1).catch(() => {})",
			func(l *jsproto.Limits) { cpu(l); l.HeapMiB = 1024 }, jsproto.CodeCPULimit},
		"many short timers": {"setInterval(() => { for (const end = Date.now() + 3; Date.now() < end;); })",
			cpu, jsproto.CodeCPULimit},
		"a backtracking regexp": {"/(a+)+$/.test('a'.repeat(60) + 'b')", cpu, jsproto.CodeCPULimit},
		"a thrown value's getter": {"throw { get stack() { for (;;); }, __proto__: Error.prototype }", cpu,
			jsproto.CodeCPULimit},
		"ignoring termination": {"Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)", cpu,
			jsproto.CodeCPULimit},
		"waiting":              {"setInterval(() => {}, 100)", wall, jsproto.CodeTimeout},
		"a loop, by the clock": {"for (;;);", wall, jsproto.CodeTimeout},
		"one growing object": {"const m = new Map(); for (let i = 0; i < 2e7; i++) m.set(i, 'v' + i)", heap,
			jsproto.CodeHeapLimit},
		"many objects": {"const all = []; for (let i = 0; i < 2e7; i++) all.push({ i })", heap,
			jsproto.CodeHeapLimit},
		"an array that aborts V8": {"new Array(1e9).fill(0)", heap, jsproto.CodeHeapLimit},
		"a split that aborts V8":  {"'x'.repeat(2e8).split('')", heap, jsproto.CodeHeapLimit},
	} {
		t.Run(name, func(t *testing.T) {
			result := runWith(t, "console.log('before');"+test.code, test.adjust)
			if result.Failure == nil || result.Failure.Code != test.want || result.Stdout != "before\n" {
				t.Errorf("got %+v with failure %+v, want %s after the first line", result, result.Failure, test.want)
			}
		})
	}
}

func TestWaitingCostsNoCPUTime(t *testing.T) {
	result := runWith(
		t,
		"await new Promise((r) => setTimeout(r, 600))",
		func(l *jsproto.Limits) { l.CPUTime = 300 * time.Millisecond },
	)
	if result.Failure != nil || result.Status != 0 {
		t.Errorf("got %+v with failure %v", result, result.Failure)
	}
}

func TestArrayBuffersCountTowardTheHeapLimit(t *testing.T) {
	result := runWith(t, `
		for (let i = 0; i < 128; i++) new Uint8Array(1 << 20);
		console.log("garbage is free");
		console.log(Array.from({ length: 128 }, () => new Uint8Array(1 << 20).fill(1)).length)`,
		func(l *jsproto.Limits) { l.HeapMiB = 32 })
	if result.Stdout != "garbage is free\n" || !strings.Contains(result.Stderr, "RangeError") {
		t.Errorf("got %+v with failure %v", result, result.Failure)
	}
}

func TestARefusedArrayBufferDoesNotHideAFullHeap(t *testing.T) {
	result := runWith(t, `
		for (let i = 0; i < 3; i++) try { new Uint8Array(64 << 20) } catch (error) { console.log(error.name) }
		const all = [];
		for (let i = 0; i < 2e7; i++) all.push({ i })`, func(l *jsproto.Limits) { l.HeapMiB = 32 })
	stopped := result.Failure != nil && result.Failure.Code == jsproto.CodeHeapLimit
	if !stopped || result.Stdout != strings.Repeat("RangeError\n", 3) {
		t.Errorf("got %+v with failure %v", result, result.Failure)
	}
}

func TestAFullHeapAndFullArrayBuffersFitTogether(t *testing.T) {
	result := runWith(t, `
		const buffers = Array.from({ length: 30 }, () => new Uint8Array(1 << 20).fill(1));
		const arrays = Array.from({ length: 20 }, () => new Array(1 << 17).fill(0.5));
		for (let i = 0; i < 200; i++) arrays[i % 20] = new Array(1 << 17).fill(0.5);
		console.log(buffers.length, arrays.length)`, func(l *jsproto.Limits) { l.HeapMiB = 32 })
	if result.Failure != nil || result.Stdout != "30 20\n" {
		t.Errorf("got %+v with failure %v", result, result.Failure)
	}
}

func TestLargeOutputArrivesWhole(t *testing.T) {
	got := jstest.Output(t, `for (let i = 0; i < 2000; i++) console.log("é".repeat(i % 100 ? 50 : 50000))`)
	if want := 1980*101 + 20*100001; len(got) != want {
		t.Errorf("got %d bytes, want %d", len(got), want)
	}
}
