package netservice_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const httpHelpers = `
import { Readable } from "node:stream";
const responseTo = async (sent) => (await once(sent, "response"))[0];
const bodyOf = (sent) => responseTo(sent).then(text).catch((error) => error.code);
const ownSocket = { createConnection: (options) => net.connect(options) };
`

func TestARequestsBodyStreamsThroughTheHostAndOverASocket(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/count" {
			count, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, r.ContentLength, count)
			return
		}
		controller := http.NewResponseController(w)
		_ = controller.EnableFullDuplex()
		_, _ = io.CopyN(w, r.Body, 1)
		_ = controller.Flush()
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	expectOfNode(t, loopbackOnly(), httpHelpers+fmt.Sprintf("const url = %q;", server.URL)+`
		for (const route of [{}, ownSocket]) {
			const post = (path, headers) => http.request(url + path, { ...route, method: "POST", headers });
			const talk = post("/echo");
			talk.write("a");
			const answer = await responseTo(talk);
			talk.end("b");
			console.log(await text(answer), await bodyOf(post("/count").end(Buffer.alloc(300000))));
			console.log(await bodyOf(Readable.from(Array(5).fill(Buffer.alloc(100000))).pipe(post("/count"))));
			const waiting = post("/count", { expect: "100-continue" }).on("continue", () => waiting.end("abc"));
			console.log(await bodyOf(waiting));
		}`, strings.Repeat("ab 300000 300000\n-1 500000\n3 3\n", 2))
}

func TestARequestFollowsItsOptionsOrRefusesThem(t *testing.T) {
	identity, trust := testIdentity()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s [%s]", strings.Split(r.Host, ":")[0], r.TLS.ServerName)
	}))
	server.TLS = &tls.Config{Certificates: identity.Certificates}
	server.StartTLS()
	defer server.Close()
	expectOfNode(t, loopbackOnly(), httpHelpers+trust+fmt.Sprintf("const url = %q;", server.URL)+`
		class Refusing extends https.Agent {
			createConnection(options, done) { done(Object.assign(new Error("no"), { code: options.host })) }
		}
		for (const options of [
			{},
			{ ca },
			{ agent: new https.Agent({ rejectUnauthorized: false }) },
			{ ca, headers: { host: "example.com" } },
			{ ca, servername: "other.test" },
			{ ca, agent: new Refusing() },
		]) console.log(await bodyOf(https.get(url, options)));
		for (const options of [{ lookup() {} }, { localAddress: "127.0.0.1" }, { pfx: "x" }, { socketPath: "/a" }])
			try { https.get(url, options) } catch (error) { console.log(error.code) }`, `
ERR_TLS_CERTIFICATE
127.0.0.1 []
127.0.0.1 []
example.com [example.com]
ERR_TLS_CERTIFICATE
127.0.0.1
`+strings.Repeat("ERR_NOT_IMPLEMENTED\n", 4))
}

func TestAResponseOverASocketIsReadStrictly(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	const chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
	answers := map[string]string{
		"/chunks":  chunked + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nTrailer: 1\r\n\r\n",
		"/length":  "HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "Content-Length: 2\r\n\r\nabc",
		"/rest":    "HTTP/1.0 200\r\n\r\nrest",
		"/short":   ok + "Content-Length: 9\r\n\r\nabc",
		"/unended": chunked + "1\r\na\r\n",
		"/overrun": chunked + "1\r\nabc\r\n0\r\n\r\n",
		"/two":     ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		"/huge":    ok + "A: " + strings.Repeat("a", 17<<10) + "\r\n\r\n",
		"/other":   "220 hello\r\n\r\n",
	}
	expectOfNode(t, loopbackOnly(), httpHelpers+serveTCP(t, func(conn net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, answers[request.URL.Path])
		}
	})+`
		for (const name of "chunks length rest short unended overrun two huge other none".split(" "))
			console.log(name, await bodyOf(http.get({ ...at, ...ownSocket, path: "/" + name })));`, `
chunks abc
length ab
rest rest
short ECONNRESET
unended ECONNRESET
overrun HPE_INVALID_CHUNK_SIZE
two HPE_INVALID_CONTENT_LENGTH
huge HPE_HEADER_OVERFLOW
other HPE_INVALID_CONSTANT
none ECONNRESET`)
}

func TestAnUpgradeOrATunnelHandsOverItsSocket(t *testing.T) {
	expectOfNode(t, loopbackOnly(), serveTCP(t, func(conn net.Conn) {
		reader := bufio.NewReader(conn)
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		status := http.StatusSwitchingProtocols
		if request.Method == http.MethodConnect {
			status = http.StatusOK
		}
		fmt.Fprintf(conn, "HTTP/1.1 %d Yes\r\n\r\n%s ", status, request.RequestURI)
		_, _ = io.Copy(conn, reader)
	})+`
		for (const [event, options] of [
			["upgrade", { headers: { connection: "upgrade", upgrade: "echo" } }],
			["connect", { method: "CONNECT", path: "far.test:1" }],
		]) {
			const [response, socket, head] = await once(http.request({ ...at, ...options }).end(), event);
			console.log(response.statusCode, head + await text(socket.end("echoed")));
		}`, "101 / echoed\n200 far.test:1 echoed")
}

func TestABodyThatOutlastsItsResponseIsSentOrReported(t *testing.T) {
	received := make(chan string, 3)
	expectOfNode(t, loopbackOnly(), httpHelpers+serveTCP(t, func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		if request.Method == http.MethodGet {
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", <-received)
			return
		}
		fmt.Fprintf(conn, "HTTP/1.1 %s Early\r\nContent-Length: 1\r\n\r\nx", request.URL.Path[1:])
		if body, err := io.ReadAll(request.Body); err == nil {
			received <- string(body)
		}
	})+`
		for (const [path, route] of [["/202", {}], ["/401", {}], ["/202", ownSocket]]) {
			const sent = http.request({ ...at, ...route, path, method: "POST" });
			const closed = once(sent, "close").then(() => "closed", (error) => error.code);
			sent.write("early ");
			await bodyOf(sent);
			sent.end("late");
			console.log(await closed);
		}
		console.log(await bodyOf(http.get(at)));`, "EPIPE\nclosed\nclosed\nearly late")
}

func TestTLSKeepsToTheVersionsAskedFor(t *testing.T) {
	identity, trust := testIdentity()
	older := identity.Clone()
	older.MaxVersion = tls.VersionTLS12
	serve := func(config *tls.Config) string {
		return trust + serveTCP(t, func(conn net.Conn) { echoBytes(tls.Server(conn, config)) }) + `
			const socket = tls.connect({ ...at, ca, ...options });
			console.log(await once(socket, "secureConnect").then(() => socket.getProtocol(), () => "refused"));
			socket.destroy();`
	}
	expectOfNode(t, loopbackOnly(), `const options = { maxVersion: "TLSv1.2" };`+serve(identity), "TLSv1.2")
	expectOfNode(t, loopbackOnly(), `const options = { minVersion: "TLSv1.3" };`+serve(older), "refused")
}
