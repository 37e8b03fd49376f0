package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestWorkThatOneRequestBeginsServesTheNext(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream := serveOrigin(t, func(w http.ResponseWriter, _ *http.Request) {
		<-release
		fmt.Fprint(w, "fetched")
	})
	r := newRig(t, oneIsolate, allowLoopback)
	r.serve("f", `let timed, fetched, draining; const jobs = [];
		async function drain() {
			draining = true;
			while (jobs.length > 0) { await sleep(50); jobs.shift()("done") }
			draining = false;
		}`+paths(`
		begin() {
			timed = new Promise((resolve) => setTimeout(resolve, 100, "timed"));
			fetched = fetch("`+upstream+`").then((response) => response.text());
			Promise.resolve().then(() => sleep(1)).then(() => (state.late = true));
			state.interval = setInterval(() => state.count++, 1);
			return new Response("begun");
		},
		both: () => Promise.all([timed, fetched]),
		async clear() { clearInterval(state.interval); const { count } = state; await sleep(20);
			return [count > 0, count === state.count, state.late] },
		job: () => new Promise((resolve) => { jobs.push(resolve); if (!draining) drain() })`))
	r.get("/f/begin").is(200, "begun")
	close(release)
	r.get("/f/both").is(200, `["timed","fetched"]`)
	r.get("/f/clear").is(200, "[true,true,true]")
	for _, reply := range append(r.getAll("/f/job", "/f/job"), r.get("/f/job")) {
		reply.is(200, "done")
	}
}

// serveEcho returns the port of a server that sends back what it gets.
func serveEcho(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestASharedSocketIsLostOnlyWithTheRequestThatOpenedItAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate, allowLoopback, func(o *Options) { o.Limits.WallClock = 1500 * time.Millisecond })
	r.serve("f", `import net from "node:net"; import { once } from "node:events"; let socket;
		function echo() {
			socket ??= (state.count++, net.connect(`+serveEcho(t)+`, "127.0.0.1"))
				.on("error", (error) => (state.error = error.code)).on("close", () => (socket = undefined));
			socket.write("echo");
			return once(socket, "data").then(String);
		}`+paths(`echo, hang: () => echo().then(() => sleep(60000))`))
	r.get("/f/hang").has(504)
	r.awaitBody("/f/state", "ECONNRESET")
	r.get("/f/echo").is(200, "echo")
	r.get("/f/hang").has(504)
	r.get("/f/echo").is(200, "echo")
	r.get("/f/state").has(200, `"count":2`)
}

func TestBackgroundWorkPastItsCPUTimeIsStoppedAndFailsNoRequest(t *testing.T) {
	t.Parallel()
	for name, work := range map[string]string{
		"at once":       "setTimeout(() => { for (;;); }, 1)",
		"bit by bit":    "setInterval(() => { for (const end = Date.now() + 5; Date.now() < end; ); }, 1)",
		"in many ticks": "setTimeout(function again() { process.nextTick(again) }, 1)",
	} {
		t.Run(name, func(t *testing.T) {
			finish := make(chan struct{})
			upstream := serveOrigin(t, func(http.ResponseWriter, *http.Request) { <-finish })
			r := newRig(t, oneIsolate, allowLoopback, func(o *Options) { o.Limits.CPUTime = 200 * time.Millisecond })
			r.serve("f", paths(`begin() { `+work+` }, waits: () => (state.count++, fetch("`+upstream+`"))`))
			bystander := r.dial("GET /f/waits HTTP/1.1\r\nHost: a\r\n\r\n")
			r.awaitBody("/f/state", `"count":1`)
			r.get("/f/begin").has(204)
			r.awaitLog("background work was stopped", "--cpu-time-limit-ms")
			close(finish)
			bystander.reply().has(200)
			r.get("/f/state").is(200, `{"count":0}`)
		})
	}
}

func TestBackgroundWorkHasItsOwnOutboundCalls(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	upstream := serveOrigin(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	r := newRig(t, oneIsolate, allowLoopback, func(o *Options) { o.MaxOutboundCalls = 2 })
	r.serve("f", `const call = () => fetch("`+upstream+`");`+paths(`
		async begin() {
			await Promise.all([call(), call()]);
			const round = ++state.count;
			setTimeout(async () => {
				try { for (let i = 0; i < 10; i++) await call() } catch (error) { console.log(round + error.message) }
			}, 1);
		}`))
	for round := int32(1); round <= 2; round++ {
		r.get("/f/begin").has(204)
		r.awaitLog(fmt.Sprintf(`"text":"%d`, round), "limit exceeded")
		if got := calls.Load(); got != 4*round {
			t.Errorf("%d calls after round %d", got, round)
		}
	}
}

func TestWhatRequestsForgetToCloseDoesNotPileUp(t *testing.T) {
	t.Parallel()
	upstream := serveOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	r := newRig(t, oneIsolate, allowLoopback)
	r.serve("f", `import fs from "node:fs"; import net from "node:net"; import { once } from "node:events";
		const socket = net.connect(`+serveEcho(t)+`, "127.0.0.1");`+paths(`
		async forget() {
			for (let i = 0; i < 100; i++) state.fd = fs.openSync("/tmp/f", "w");
			await Promise.all(Array.from({ length: 100 }, () => fetch("`+upstream+`")));
		},
		open() { state.fd = fs.openSync("/tmp/f", "w") },
		use: () => (socket.write("x".repeat(fs.writeSync(state.fd, "abc"))), once(socket, "data").then(String))`))
	for range 12 {
		r.get("/f/forget").has(204)
	}
	r.get("/f/open").has(204)
	r.get("/f/use").is(200, "xxx")
	if strings.Contains(r.logText(), "Uncaught") {
		t.Error("closing what was forgotten threw")
	}
}
