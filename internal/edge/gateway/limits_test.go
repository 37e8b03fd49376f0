package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

func oneIsolate(o *Options) { o.Pool.Max = 1 }

func allowLoopback(o *Options) {
	o.Guard = egress.New(egress.Config{AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
}

func (r *rig) getAll(paths ...string) []reply {
	replies := make([]reply, len(paths))
	var group sync.WaitGroup
	for i, path := range paths {
		group.Go(func() { replies[i] = r.get(path) })
	}
	group.Wait()
	return replies
}

func TestATimeoutIsASoftTermination(t *testing.T) {
	t.Parallel()
	abandoned := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(abandoned)
	}))
	t.Cleanup(upstream.Close)
	r := newRig(t, oneIsolate, allowLoopback, func(o *Options) { o.Limits.WallClock = 1500 * time.Millisecond })
	r.serve("f", paths(`
		async waits() {
			state.count++;
			setInterval(() => (state.ticks = (state.ticks ?? 0) + 1), 5);
			await fetch("`+upstream.URL+`").finally(() => (state.resumed = true));
		},
		loops() { state.count++; for (;;); },
		async quiet() { const before = state.ticks; await sleep(50);
		return [state.count, before > 0 && before === state.ticks, state.resumed] }`))
	for _, path := range []string{"/f/waits", "/f/loops"} {
		timedOut := r.get(path).is(504, `{"error":"request timeout"}`)
		r.awaitLog(`"function":"f"`, `"limit":"timeout"`, timedOut.Header.Get(correlationHeader))
	}
	eventually(t, "the fetch to be cancelled", func() bool { return isClosed(abandoned) })
	r.get("/f/quiet").is(200, "[2,true,null]")
}

func TestCPUTimeLeavesOutWaiting(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate, func(o *Options) { o.Limits.CPUTime = 100 * time.Millisecond })
	r.serve("f", paths(`
		waits: () => sleep(400).then(() => "rested"), loops() { state.count++; for (;;); },
		async nibbles() { state.count++; for (;;) {
			for (const end = Date.now() + 10; Date.now() < end; ); await sleep(1) } }`))
	replies := r.getAll("/f/waits", "/f/loops", "/f/nibbles")
	replies[0].is(200, "rested")
	replies[1].is(504, `{"error":"CPU time limit exceeded"}`)
	replies[2].has(504)
	r.get("/f/state").is(200, `{"count":2}`)
	r.awaitLog(`"limit":"cpu-limit"`, "--cpu-time-limit-ms")
}

func TestTheWallClockIsEachRequestsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate, func(o *Options) { o.Limits.WallClock = 2 * time.Second })
	r.serve("f", paths(`async nap() { await sleep(400); state.count++; return "ok" }`))
	for range 10 {
		r.get("/f/nap").is(200, "ok")
	}
	r.get("/f/state").is(200, `{"count":10}`)
}

func TestTheHeapLimitDiscardsTheIsolate(t *testing.T) {
	r := newRig(t, oneIsolate, func(o *Options) { o.Limits.HeapMiB = 32 })
	const code = `hoards() { const kept = [];
	while (kept.length < 100) kept.push(new Array(100000).fill(1.5)); return kept.length },
		shares: () => (state.count++, sleep(20000))`
	r.serve("f", paths(code))
	bystander := r.dial("GET /f/shares HTTP/1.1\r\nHost: a\r\n\r\n")
	r.awaitBody("/f/state", `"count":1`)
	r.get("/f/hoards").is(503, `{"error":"heap limit exceeded"}`)
	bystander.reply().has(503, "interrupted").header("Retry-After", "1")
	r.get("/f/state").is(200, `{"count":0}`)
	r.awaitLog(`"limit":"heap-limit"`)

	// The manifest beats the gateway's setting, and 0 turns the limit off.
	for name, heap := range map[string]int{"roomy": 256, "boundless": 0} {
		must(
			t,
			r.Functions.Add(
				deploy.Source{
					Path: writeFiles(
						t,
						"manifest.json",
						manifestWith(name, fmt.Sprintf(`"resources":{"maxHeapMiB":%d}`, heap)),
						"index.ts",
						paths(code),
					),
				},
			),
		)
		r.get("/"+name+"/hoards").is(200, "100")
	}
}

func TestAWorkerThatAbortsHangsOrIsKilledIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.Limits.CPUTime, o.Limits.HeapMiB = 2*time.Second, 32 })
	r.serve("neighbour", paths(`count: () => ++state.count`))
	r.serve("f", paths(`aborts: () => "x".repeat(2e8).split("").length, waits: () => (state.count++, sleep(20000)),
		hangs: () => Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)`))
	r.get("/neighbour/count").is(200, "1")

	waiting := r.dial("GET /f/waits HTTP/1.1\r\nHost: a\r\n\r\n")
	r.awaitBody("/f/state", `"count":1`)
	r.liveWorkers()[1].Kill()
	waiting.reply().has(502, `{"error":"internal_error","request_id":"`)
	r.get("/f/state").is(200, `{"count":0}`)

	r.get("/f/aborts").has(503)
	r.awaitBody("/f/state", `"count":0`)
	r.get("/f/hangs").has(504)
	r.awaitBody("/f/state", `"count":0`)
	r.get("/neighbour/count").is(200, "2")
	eventually(t, "the losses to be counted", func() bool { return r.info("f").Metrics.WorkersLost >= 2 })
}

func TestIsolatesShareNothingAndAreLockedDown(t *testing.T) {
	r := newRig(t)
	code := paths(`mark: () => ((globalThis.mark = 1), "marked"), read: () => typeof globalThis.mark,
		tamper: () => [() => (Object.prototype.x = 1), () => (Array.prototype.push = null),
		() => (globalThis.fetch = null), () => (Response.prototype.text = null),
			() => (JSON.parse = null), () => (Deno.serve = null)].map((attempt) => {
				try { attempt(); return "changed" } catch (error) { return error.name } }).join()`)
	r.serve("a", code)
	r.serve("b", code)
	r.get("/a/mark").is(200, "marked")
	r.get("/a/read").is(200, "number")
	r.get("/b/read").is(200, "undefined")
	r.get("/a/tamper").is(200, strings.Repeat("TypeError,", 5)+"TypeError")
}

func TestThePoolGrowsRefusesAndShrinksToNone(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) {
		o.Pool.Max = 2
		o.Pool.RequestsPerIsolate = 2
		o.Pool.WaitTimeout = 50 * time.Millisecond
		o.Pool.IdleTimeout = 500 * time.Millisecond
	})
	r.serve("f", paths(`count: () => ++state.count, holds: () => new ReadableStream()`))
	var held []rawClient
	for range 4 {
		held = append(held, r.dial("GET /f/holds HTTP/1.1\r\nHost: a\r\n\r\n"))
		held[len(held)-1].head()
	}
	eventually(t, "two isolates", func() bool { return r.info("f").Pool.Current == 2 })
	r.get("/f/count").is(503, `{"error":"capacity exhausted"}`)
	for _, c := range held {
		c.Close()
	}
	r.awaitBody("/f/count", "1")
	eventually(t, "no worker", func() bool { return len(r.liveWorkers()) == 0 && r.info("f").Pool.Current == 0 })
	r.get("/f/count").is(200, "1")

	r.api("PUT", "/functions/f/pool", `{"min":2,"max":3}`).has(200, `"pool":{"min":2,"max":3`)
	eventually(t, "the minimum", func() bool { return r.info("f").Pool.Current == 2 })
}

func TestTheGlobalLimitEvictsIdleFunctions(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Pool.GlobalMax = 1 })
	r.serve("a", paths(`holds: () => new ReadableStream()`))
	r.serve("b", paths(``))
	eventually(t, "one worker", func() bool { return len(r.liveWorkers()) == 1 })
	held := r.dial("GET /a/holds HTTP/1.1\r\nHost: a\r\n\r\n")
	held.head()
	r.get("/b/state").is(503, `{"error":"capacity exhausted"}`)
	held.Close()
	r.awaitBody("/b/state", "count")
}

func TestNoPoolGrowsWhileTheHostIsShortOfMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.Pool.MinFreeMiB, o.Pool.RequestsPerIsolate = 1<<30, 1 })
	r.serve("f", paths(`holds: () => (state.count++, new ReadableStream())`))
	eventually(t, "a second request to share the full isolate", func() bool {
		r.api("POST", "/functions/f/reload", "").has(200) // in case the pool grew before the first check
		time.Sleep(1200 * time.Millisecond)
		held := r.dial("GET /f/holds HTTP/1.1\r\nHost: a\r\n\r\n")
		defer held.Close()
		held.head()
		return r.get("/f/state").body == `{"count":1}`
	})
}

func TestADeployTakesTheSpareWorker(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Pool.KeepSpare = true })
	eventually(t, "a spare", func() bool { return len(r.liveWorkers()) == 1 })
	spare := r.liveWorkers()[0]
	r.serve("f", paths(`count: () => ++state.count`))
	r.get("/f/count").is(200, "1")
	eventually(t, "another spare", func() bool { return len(r.liveWorkers()) == 2 })
	spare.Kill()
	r.get("/f/count").is(200, "1")
}

func TestOutboundCallsAreGuarded(t *testing.T) {
	upstream := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }),
	)
	defer upstream.Close()
	code := `export default async (request) => {
		const answers = [];
		for (const url of new URL(request.url).searchParams.getAll("url"))
			answers.push(await fetch(url).then((r) => r.text(), (e) => e.message));
		return answers.join("|").toLowerCase() }`
	const blocked = "requires net access"
	closed := newRig(t)
	closed.serve("f", code)
	closed.get("/f?url="+upstream.URL).has(200, blocked)

	r := newRig(t, allowLoopback, func(o *Options) { o.MaxOutboundCalls = 2 })
	r.serve("f", code)
	r.get("/f?url="+r.admin.URL).has(200, blocked)
	for range 2 {
		r.get("/f?"+strings.Repeat("url="+upstream.URL+"&", 3)).
			has(200, "reached|reached|", "egress rate limit exceeded")
	}
	must(
		t,
		r.Functions.Add(
			deploy.Source{Path: writeFiles(t, "manifest.json", manifestWith("listed", ""), "index.ts", code)},
		),
	)
	r.get("/listed?url="+upstream.URL).has(200, blocked)
}

func TestAFloodedConsoleIsCutDown(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`floods() { for (let i = 0; i < 20000; i++) console.log("x".repeat(2000)); return "done" },
		forges() { console.warn('\n{"msg":"deployed"}\x1b[2J') }`))
	r.get("/f/forges")
	r.awaitLog(`"level":"WARN","msg":"console"`, `\n{\"msg\":\"deployed\"}\u001b`)
	r.get("/f/floods").is(200, "done")
	r.awaitLog(`"limit":"log-rate"`)
	if size := len(r.logText()); size > 10<<20 {
		t.Errorf("the log took %d bytes", size)
	}
}
