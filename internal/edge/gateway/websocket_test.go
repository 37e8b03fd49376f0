package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// sockets makes a function that runs the members of an object literal: each message names one, before any space.
func sockets(members string) string {
	return `const sleep = (ms) => new Promise((r) => setTimeout(r, ms));
	const state = { closes: [] }, room = new Set();
	const actions = { echo: (socket, text) => socket.send(text), ` + members + ` };
	export default { fetch(request) {
		if (request.url.endsWith("/state")) return Response.json(state);
		const [client, server] = Object.values(new WebSocketPair());
		server.accept();
		room.add(server);
		server.addEventListener("message", ({ data }) =>
			typeof data === "string" ? actions[data.split(" ", 1)[0]](server, data) : server.send(data));
		server.addEventListener("close", (event) => {
			state.closes.push([event.code, event.reason, event.wasClean].join());
			room.delete(server);
			server.close(event.code, event.reason);
		});
		return new Response(null, { status: 101, webSocket: client, headers: { "set-cookie": "a=b" } });
	} }`
}

type socketClient struct {
	*websocket.Conn
	t      *testing.T
	ctx    context.Context
	header http.Header
}

func (r *rig) connect(path string, protocols ...string) socketClient {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	r.t.Cleanup(cancel)
	options := &websocket.DialOptions{Subprotocols: protocols, HTTPHeader: http.Header{"Origin": {"https://a.test"}}}
	conn, response, err := websocket.Dial(ctx, "ws://"+r.addr+path, options) //nolint:bodyclose // a 101 has none
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return socketClient{conn, r.t, ctx, response.Header}
}

func (c socketClient) say(text string) socketClient {
	c.t.Helper()
	must(c.t, c.Write(c.ctx, websocket.MessageText, []byte(text)))
	return c
}

func (c socketClient) hears(want string) socketClient {
	c.t.Helper()
	_, got, err := c.Read(c.ctx)
	if err != nil || string(got) != want {
		c.t.Fatalf("heard %.100q, %v; want %.100q", got, err, want)
	}
	return c
}

func (c socketClient) isClosedWith(code websocket.StatusCode, reason string) {
	c.t.Helper()
	_, got, err := c.Read(c.ctx)
	closure, _ := errors.AsType[websocket.CloseError](err)
	if closure.Code != code || !strings.Contains(closure.Reason, reason) {
		c.t.Errorf("heard %.100q, %v; want a close with %d and %q", got, err, code, reason)
	}
}

func TestAWebSocketPairCarriesMessagesAndClosesBothWays(t *testing.T) {
	r := newRig(t)
	r.serve("f", sockets(`closes(socket) { socket.send("last"); socket.close(4001, "bye") },
		throws() { throw new Error("in a listener") }, is: (socket) => socket.send(socket instanceof WebSocket)`))
	c := r.connect("/f")
	if c.header.Get("Set-Cookie") != "a=b" || c.header.Get(correlationHeader) == "" {
		t.Errorf("the handshake has %v", c.header)
	}
	long := "echo " + strings.Repeat("é😀", 100_000)
	c.say("is").hears("true").say(long).hears(long).say("throws").say("echo").hears("echo")
	r.awaitLog("Uncaught", "in a listener")
	for _, sent := range []string{"", "\xff\x00"} {
		must(t, c.Write(c.ctx, websocket.MessageBinary, []byte(sent)))
		if kind, got, _ := c.Read(c.ctx); kind != websocket.MessageBinary || string(got) != sent {
			t.Errorf("bytes came back as %v %q", kind, got)
		}
	}
	r.api("GET", "/functions/f", "").has(200, `"active_requests":0`, `"open_websockets":1`)
	must(t, c.Close(4000, "done"))
	r.awaitBody("/f/state", "4000,done,true")

	r.connect("/f").say("closes").hears("last").isClosedWith(4001, "bye")
	r.awaitBody("/f/state", "4001,bye,true")
	must(t, r.connect("/f").CloseNow())
	r.awaitBody("/f/state", "1006,,false")
	r.connect("/f").say("echo \xff").isClosedWith(websocket.StatusInvalidFramePayloadData, "UTF-8")
	eventually(t, "no open socket", func() bool { return r.info("f").Metrics.WebSockets == 0 })

	r.get("/f").has(500)
	r.awaitLog("can only answer a GET")
	r.get("/f", "Upgrade", "websocket", "Connection", "Upgrade").has(400).header("Sec-WebSocket-Version", "13")
}

func TestDenoUpgradesAWebSocket(t *testing.T) {
	r := newRig(t)
	r.serve("f", `Deno.serve((request) => {
		if (request.url.endsWith("/closed")) return new Response("no", { status: 403 });
		const { socket, response } = Deno.upgradeWebSocket(request, { protocol: "chat" });
		const before = socket.readyState;
		socket.onopen = () => socket.send([before, socket.readyState, socket.protocol].join());
		socket.onmessage = ({ data }) => socket.send(data.toUpperCase());
		return new Response(response.body, response); // as a framework's middleware does
	})`)
	c := r.connect("/f", "other", "chat").hears("0,1,chat").say("hi").hears("HI")
	if c.Subprotocol() != "chat" {
		t.Errorf("the protocol is %q", c.Subprotocol())
	}
	r.get("/f/closed", "Upgrade", "websocket", "Connection", "Upgrade").is(403, "no")
	r.get("/f").has(500)
}

func TestAWebSocketsLimitsAreForEachMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate, allowLoopback, func(o *Options) {
		o.Limits.WallClock = 2 * time.Second
		// Far below the wall clock, so that a loop meets it first even with a small share of a core.
		o.Limits.CPUTime = 120 * time.Millisecond
		o.MaxOutboundCalls = 1
		o.MaxRequestBody = 1000
		o.MaxResponseBody = 2000
	})
	r.serve("f", sockets(`
		works(socket) { for (const end = Date.now() + 30; Date.now() < end; ); socket.send("worked") },
		async calls(socket) { socket.send((await fetch("http://`+r.addr+`/none")).status) },
		loops() { for (;;); }, waits: () => sleep(1e6), grows: (socket) => socket.send("x".repeat(2001))`))
	lasting := r.connect("/f")
	// The host would take the worker for stuck five seconds after a request's wall clock.
	outlived := time.After(8500 * time.Millisecond)
	for range 6 {
		lasting.say("works").hears("worked").say("calls").hears("404")
	}
	r.connect("/f").say("loops").isClosedWith(websocket.StatusInternalError, "cpu-limit")
	r.connect("/f").say("waits").isClosedWith(websocket.StatusInternalError, "timeout")
	r.awaitBody("/f/state", `["1006,,false","1006,,false"]`)
	r.connect("/f").say(strings.Repeat("x", 1001)).isClosedWith(websocket.StatusMessageTooBig, "")
	r.connect("/f").say("grows").isClosedWith(websocket.StatusInternalError, "too large")
	for _, limit := range []string{"cpu-limit", "timeout", "request-body", "response-body"} {
		r.awaitLog("its WebSocket was closed", `"limit":"`+limit)
	}
	<-outlived
	lasting.say("echo").hears("echo")
}

func TestWebSocketsShareAnIsolateAndLeaveRequestsTheirRoom(t *testing.T) {
	r := newRig(t, oneIsolate, func(o *Options) { o.Pool.RequestsPerIsolate, o.Pool.MaxSockets = 2, 5 })
	r.serve("f", sockets(`all: (_, text) => room.forEach((socket) => socket.send(text))`))
	var clients []socketClient
	for range 5 {
		clients = append(clients, r.connect("/f"))
	}
	r.get("/f/state").has(200)
	r.get("/f", "Upgrade", "websocket", "Connection", "Upgrade").has(503, "capacity exhausted")
	clients[0].say("all of you")
	for _, c := range clients {
		c.hears("all of you")
	}
}

// floodUntilStuck sends large messages, and returns how many went before the sender had to wait.
func (c socketClient) floodUntilStuck(message string) (sent *atomic.Int64, stuckAt int64) {
	const most = 200
	sent = &atomic.Int64{}
	go func() {
		for sent.Load() < most && c.Write(c.ctx, websocket.MessageText, []byte(message)) == nil {
			sent.Add(1)
		}
	}()
	for stuckAt = -1; stuckAt != sent.Load(); time.Sleep(500 * time.Millisecond) {
		stuckAt = sent.Load()
	}
	if stuckAt == most {
		c.t.Fatal("the sender never had to wait")
	}
	return sent, stuckAt
}

func TestEachWayOfAWebSocketWaitsForItsReceiver(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate)
	r.serve("f", sockets(`holds: () => (state.gate ??= Promise.withResolvers()).promise,
		frees: () => state.gate.resolve(),
		floods(socket) { for (let i = 0; i < 100; i++) socket.send(new Uint8Array(1 << 20)) }`))
	padding := strings.Repeat("x", 256<<10)

	// A client that does not read is not read from, and loses nothing.
	deaf := r.connect("/f")
	_, stuckAt := deaf.floodUntilStuck("echo " + padding)
	for range stuckAt + 5 {
		deaf.hears("echo " + padding)
	}
	must(t, deaf.CloseNow())

	// Nor is one whose messages the function has not finished with.
	sent, stuckAt := r.connect("/f").floodUntilStuck("holds " + padding)
	r.connect("/f").say("frees")
	eventually(t, "the sender to go on", func() bool { return sent.Load() > stuckAt })

	// A function that does not wait loses that client, rather than its heap.
	flooded := r.connect("/f").say("floods")
	var err error
	for err == nil {
		_, _, err = flooded.Read(flooded.ctx)
	}
	if websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("it ended with %v", err)
	}
}

func TestAWebSocketEndsAfterItsMessageOnARedeployOrAShutdown(t *testing.T) {
	r := newRig(t)
	version := func(n int) string {
		return sockets(fmt.Sprintf(`async slow(socket) { socket.send("begun"); await sleep(300); socket.send(%d) }`, n))
	}
	r.deploy("f", version(1))
	old := r.connect("/f").say("slow").hears("begun")
	r.deploy("f", version(2))
	old.hears("1").isClosedWith(websocket.StatusServiceRestart, "replaced")
	eventually(t, "the old worker to end", func() bool { return len(r.liveWorkers()) == 1 })

	last := r.connect("/f").say("slow").hears("begun")
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		r.Shutdown(t.Context())
	}()
	last.hears("2").isClosedWith(websocket.StatusGoingAway, "shutting down")
	eventually(t, "the shutdown", func() bool { return isClosed(stopped) })
}
