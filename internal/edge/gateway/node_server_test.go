package gateway

import (
	"strings"
	"testing"
)

// nodeServer makes a function of an object literal's members, each of which answers at its name through node:http.
func nodeServer(members string) string {
	return `import http from "node:http"; import { text } from "node:stream/consumers";
		const seen = []; const codeOf = (run) => { try { run() } catch (error) { return error.code } };
		const handlers = { seen: (_, response) => response.end(seen.join()), ` + members + ` };
		const server = http.createServer((request, response) =>
			handlers[request.url.slice(1).split("?")[0]](request, response));`
}

func TestANodeServerIsFoundHoweverItIsStarted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const cloudflare = `import { httpServerHandler, handleAsNodeRequest } from "cloudflare:node";`
	const where = `where: ({ url, socket }, response) => response.end(url + socket.remoteAddress)`
	for name, start := range map[string]string{
		"listens":  `server.listen(3000, "0.0.0.0", () => seen.push(server.address().port))`,
		"later":    `setTimeout(() => server.listen({ port: 0 }), 20)`,
		"exported": `export default server`,
		"second":   `server.listen(1); http.createServer().listen(2).close()`,
		"handler":  cloudflare + `export default httpServerHandler(server)`,
		"by-port": cloudflare + `server.listen(8);
			export default { fetch: (request) => handleAsNodeRequest(8, request) }`,
	} {
		r.serve(name, nodeServer(where)+start)
		r.get("/"+name+"/where?a=%20").is(200, "/where?a=%20127.0.0.1")
	}
	r.get("/listens/seen").is(200, "3000")
}

func TestANodeServersMessagesBehaveAsNodesDo(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate)
	r.serve("f", nodeServer(`
		async echo(request, response) {
			const { method, headers } = request;
			response.setHeader("x-a", "replaced").setHeader("x-b", [1, 2]);
			response.writeHead(202, "Taken", ["x-a", "3", "Set-Cookie", "a=1", "Set-Cookie", "b=2"]);
			response.write([method, headers.cookie, headers["x-c"], ""].join("|"));
			response.end(Buffer.from(await text(request)).toString("hex"), "hex");
		},
		events(_, response) {
			for (const name of ["finish", "close", "error"])
				response.on(name, (error) => seen.push(error?.code ?? name));
			seen.push(codeOf(() => response.setHeader("a", "b\r\nc: d")), codeOf(() => response.writeHead(1000)));
			response.end("done", () => seen.push("ended"));
			seen.push(codeOf(() => response.setHeader("a", "b")), response.write("late"));
		},
		empty: (_, response) => response.writeHead(204).end("ignored"),
		floods(_, response) {
			let left = 64;
			const more = () => { while (left-- > 0) if (!response.write("x".repeat(1 << 15))) return; response.end() };
			response.on("drain", more);
			more();
		}`)+"server.listen()")
	echo := r.do("POST", "/f/echo", strings.NewReader("tea"), "Cookie", "a=1", "Cookie", "b=2", "X-C", "1", "X-C", "2")
	echo.is(202, "POST|a=1; b=2|1, 2|tea").header("X-A", "3").header("X-B", "1", "2").header("Set-Cookie", "a=1", "b=2")
	r.get("/f/events").is(200, "done")
	r.get("/f/seen").is(200, "ERR_INVALID_CHAR,ERR_HTTP_INVALID_STATUS_CODE,ERR_HTTP_HEADERS_SENT,false,"+
		"finish,ended,ERR_STREAM_WRITE_AFTER_END,close")
	r.get("/f/empty").is(204, "")
	r.get("/f/floods").is(200, strings.Repeat("x", 2<<20))
}

func TestANodeServerThatFailsLeavesNoClientWaiting(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneIsolate)
	r.serve("f", nodeServer(`
		throws() { throw new Error("at once") },
		async rejects() { await null; throw new Error("in a promise") },
		later() { setTimeout(() => { throw new Error("in a timer") }) },
		hangsUp: (request) => request.socket.destroy(),
		breaks(_, response) {
			response.write("half");
			setTimeout(() => response.destroy(), 5);
			setTimeout(() => seen.push("its timer ran"), 200);
		}`)+"server.listen()")
	for _, path := range []string{"throws", "rejects", "later", "hangsUp"} {
		r.get("/f/"+path).has(500, "internal_error")
	}
	for _, cause := range []string{"at once", "in a promise", "in a timer"} {
		r.awaitLog(cause)
	}
	if broken := r.get("/f/breaks"); broken.err == nil {
		t.Errorf("a destroyed response passed for whole: %q", broken.body)
	}
	r.awaitBody("/f/seen", "its timer ran")
}
