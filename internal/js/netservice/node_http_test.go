package netservice_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/egress"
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
			const stop = new AbortController();
			const sent = http.request({ ...at, ...options, signal: stop.signal }).end();
			const [response, socket, head] = await once(sent, event);
			stop.abort();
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

// serveTrusted returns the URL of a TLS server, and a guard whose operator trusts it.
func serveTrusted(t *testing.T, handler http.HandlerFunc) (string, *egress.Guard) {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server.URL, egress.New(egress.Config{
		AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		TLS:          &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs},
	})
}

func TestARequestSendsItsBoundSecretOrSaysThatItCannot(t *testing.T) {
	secret, err := egress.NewSecret("KEY", "the-value", "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	url, guard := serveTrusted(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Header.Get("Key")+password == secret.Value())
	})
	guard = guard.For(egress.Policy{Secrets: []egress.Secret{secret}})
	expectOfNode(t, guard, httpHelpers+fmt.Sprintf("const [url, key] = [%q, %q];", url, secret.Placeholder)+`
		class Named extends https.Agent {}
		for (const options of [
			{ agent: new https.Agent({ keepAlive: true, maxSockets: 50, timeout: 60000 }) },
			{ agent: new Named({ rejectUnauthorized: false }) },
			{ agent: false, ca: [], lookup: undefined, ciphers: "DEFAULT", minVersion: "TLSv1.2" },
			{ checkServerIdentity: tls.checkServerIdentity, servername: "127.0.0.1" },
			{ createConnection: (to) => tls.connect(to) },
			{ minVersion: "TLSv1.3" },
		]) {
			const headers = { key, host: new URL(url).host };
			const inHeader = await bodyOf(https.get(url, { ...options, headers }));
			console.log(inHeader, await bodyOf(https.get(url, { ...options, auth: "user:" + key })));
		}`, strings.Repeat("true true\n", 4)+strings.Repeat("ERR_NOT_IMPLEMENTED ERR_NOT_IMPLEMENTED\n", 2))
}

func TestRootCertificatesKeepsTheHostsTrustBesideAnotherAuthority(t *testing.T) {
	url, guard := serveTrusted(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "trusted") })
	_, trust := testIdentity()
	code := httpHelpers + trust + fmt.Sprintf("const url = %q;", url) + `
		const both = [...tls.rootCertificates, ca];
		for (const given of [tls.rootCertificates, both, both.join("\n")])
			console.log(await bodyOf(https.get(url, { ca: given })));`
	expectOfNode(t, guard, code, strings.Repeat("trusted\n", 3))
	expectOfNode(t, loopbackOnly(), code, "ERR_TLS_CERTIFICATE\ntrusted\ntrusted")
}

func TestARequestIsCheckedAgainAsItIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, r.Header["Cookie"], r.Header["Added"])
	}))
	defer server.Close()
	expectOfNode(t, loopbackOnly(), httpHelpers+fmt.Sprintf("const url = %q;", server.URL)+`
		for (const route of [{}, ownSocket]) {
			for (const change of [
				(sent) => sent.path = "/other",
				(sent) => sent.path = "/ HTTP/1.1\r\nAdded: 1\r\nRest:",
				(sent) => sent.method = "GET / HTTP/1.1\r\nAdded:",
				(sent) => sent.getHeader("cookie").push("c=3\r\nAdded: 1"),
			]) {
				const sent = http.request(url, { ...route, headers: { cookie: ["a=1", "b=2"] } });
				change(sent);
				console.log(await bodyOf(sent.end()));
			}
		}
		console.log(await bodyOf(Object.assign(http.request(url), { path: "0/" }).end()));`,
		strings.Repeat("/other[a=1; b=2] []\nERR_UNESCAPED_CHARACTERS\nERR_INVALID_HTTP_TOKEN\nERR_INVALID_CHAR\n", 2)+
			"ERR_INVALID_ARG_VALUE")
}

func TestARequestThatCouldNotGoAsAskedIsRefusedAtOnce(t *testing.T) {
	expectOfNode(t, loopbackOnly(), serveTCP(t, echoBytes)+`
		for (const make of [
			() => https.request({ ...at, agent: new http.Agent(), rejectUnauthorized: false }),
			() => new http.ClientRequest(at),
		]) try { make().destroy() } catch (error) { console.log(error.code) }`,
		"ERR_INVALID_PROTOCOL\nERR_NOT_IMPLEMENTED")
}

func TestABodyWithNoLengthIsNotWholeIfItsSocketIsDestroyed(t *testing.T) {
	expectOfNode(t, loopbackOnly(), httpHelpers+serveTCP(t, func(conn net.Conn) {
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nthe first part")
		_, _ = io.Copy(io.Discard, conn)
	})+`
		const response = await responseTo(http.get({ ...at, ...ownSocket }));
		const read = text(response).catch((error) => error.code);
		response.socket.destroy();
		console.log(await read, response.complete);`, "ECONNRESET false")
}
