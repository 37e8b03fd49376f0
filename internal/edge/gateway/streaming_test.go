package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"testing"
	"time"
)

const chunkedPost = " HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	r := newRig(t)
	r.serve(
		"f",
		paths(
			`echo: (request) => new Response(request.body),
			piped: (request) => request.body.pipeThrough(new TransformStream())`,
		),
	)
	for _, path := range []string{"/f/echo", "/f/piped"} {
		c := r.dial("POST " + path + chunkedPost)
		body := c.head().Body
		c.write("4\r\nping\r\n")
		expectNext(t, body, "ping")
		c.write("4\r\npong\r\n0\r\n\r\n")
		rest, err := io.ReadAll(body)
		if string(rest) != "pong" || err != nil {
			t.Errorf("the rest is %q, %v", rest, err)
		}
		c.write("GET /f/state HTTP/1.1\r\nHost: a\r\n\r\n")
		c.reply().has(200)

		large := make([]byte, 4<<20)
		rand.Read(large)
		if got := r.do("POST", path, bytes.NewReader(large)).has(200); got.body != string(large) {
			t.Errorf("%d bytes came back, and not the same", len(got.body))
		}
	}
}

func TestAClientThatLeavesCancelsTheStream(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		open: () => new Response(new ReadableStream({ start(c) { c.enqueue(new Uint8Array([65])) },
		cancel() { state.count++ } })),
		async waits(request, ctx) {
			state.waiting = true;
			await new Promise((r) => request.signal.addEventListener("abort", r));
			ctx.waitUntil(sleep(10).then(() => (state.tidied = true)));
			return new ReadableStream({ cancel() { state.unsent = true } });
		},
		reads: (request) => ((state.reading = true), request.text().catch((error) => (state.cut = error.name)))`))
	c := r.dial("GET /f/open HTTP/1.1\r\nHost: a\r\n\r\n")
	expectNext(t, c.head().Body, "A")
	r.get("/f/state").is(200, `{"count":0}`)
	c.Close()
	r.awaitBody("/f/state", `"count":1`)

	c = r.dial("GET /f/waits HTTP/1.1\r\nHost: a\r\n\r\n")
	r.awaitBody("/f/state", "waiting")
	c.Close()
	r.awaitBody("/f/state", `"unsent":true`)
	r.awaitBody("/f/state", `"tidied":true`)

	c = r.dial("POST /f/reads HTTP/1.1\r\nHost: a\r\nContent-Length: 20000\r\n\r\n" + string(make([]byte, 10000)))
	r.awaitBody("/f/state", "reading")
	c.Close()
	r.awaitBody("/f/state", `"cut":"TypeError"`)
	eventually(t, "the requests to end", func() bool { return r.info("f").Metrics.Active == 0 })
	if errors := r.info("f").Metrics.Errors; errors != 0 {
		t.Errorf("%d errors are counted against the function", errors)
	}
}

func TestBackPressure(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.MaxRequestBody, o.MaxResponseBody = 0, 0 })
	r.serve("f", paths(`
		endless: () => new ReadableStream({ pull(c) { state.count++; c.enqueue(new Uint8Array(65536)) } }),
		deaf: () => sleep(20000)`))
	const buffered = 32 << 20 // far more than the sockets and the windows hold
	produced := func() int {
		var state struct{ Count int }
		must(t, json.Unmarshal([]byte(r.get("/f/state").body), &state))
		return state.Count << 16
	}
	body := r.dial("GET /f/endless HTTP/1.1\r\nHost: a\r\n\r\n").head().Body
	eventually(t, "the producer to stall", func() bool {
		before := produced()
		time.Sleep(200 * time.Millisecond)
		return produced() == before
	})
	if stalled := produced(); stalled > buffered {
		t.Errorf("%d bytes were produced for a client that read none", stalled)
	}
	_, err := io.CopyN(io.Discard, body, buffered)
	must(t, err)

	c := r.dial("POST /f/deaf HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n")
	must(t, c.SetWriteDeadline(time.Now().Add(time.Second)))
	if n, err := c.Write(make([]byte, buffered)); err == nil {
		t.Errorf("%d bytes were taken for a function that read none", n)
	}
}

func TestABrokenStreamIsNotPassedOffAsWhole(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		fails: () => new ReadableStream({ async start(c) {
			c.enqueue(encode("half")); await sleep(20); c.error(new Error("torn")) } }),
		fine: () => new Blob(["whole"]).stream()`))
	got := r.get("/f/fails")
	if got.body != "half" || got.err == nil {
		t.Errorf("got %q, %v", got.body, got.err)
	}
	r.awaitLog("cut off", "torn")
	old := r.dial("GET /f/fine HTTP/1.0\r\n\r\n").reply().is(200, "whole")
	if len(old.TransferEncoding) > 0 || old.Header.Get(correlationHeader) == "" {
		t.Errorf("an HTTP/1.0 client got %v, %v", old.TransferEncoding, old.Header)
	}
}

func TestGracefulExit(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`async slow(_, ctx) {
		state.busy = true; await sleep(500);
		ctx.waitUntil(sleep(300).then(() => console.log("tidied")));
		return "finished" }`))
	c := r.dial("GET /f/slow HTTP/1.1\r\nHost: a\r\n\r\n")
	r.awaitBody("/f/state", "busy")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	r.Shutdown(ctx)
	c.reply().is(200, "finished")
	r.awaitLog("tidied")
	if late, err := net.Dial("tcp", r.addr); err == nil {
		late.Close()
		t.Error("the listener is still open")
	}
	left := len(r.liveWorkers())
	if left > 0 || ctx.Err() != nil {
		t.Errorf("%d workers are left; %v", left, ctx.Err())
	}
}
