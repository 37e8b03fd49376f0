package netservice_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

const nodeImports = `
import dns from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import request from "node:request";
import { text } from "node:stream/consumers";
import tls from "node:tls";
const failureOf = async (emitter) => (await once(emitter, "error"))[0].code;
`

func expectOfNode(t *testing.T, guard *egress.Guard, code, want string) {
	t.Helper()
	result := jstest.Run(t, jshost.Config{Source: jstest.Source(t, nodeImports+code), Services: netservice.All(guard)})
	got := strings.TrimSpace(result.Stdout)
	if got != strings.TrimSpace(want) || result.Status != 0 || result.Failure != nil {
		t.Errorf(
			"status %d, failure %v\n%s\ngot:\n%s\nwant:\n%s",
			result.Status,
			result.Failure,
			result.Stderr,
			got,
			want,
		)
	}
}

func loopbackOnly() *egress.Guard {
	return egress.New(egress.Config{AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
}

// serveTCP returns a line of code that defines `at`, the options that connect to the server.
func serveTCP(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return fmt.Sprintf("const at = { host: '127.0.0.1', port: %d };", listener.Addr().(*net.TCPAddr).Port)
}

func echoBytes(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// testIdentity returns a server's TLS settings, and a line of code that defines `ca`, which trusts it.
func testIdentity() (*tls.Config, string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &tls.Config{Certificates: server.TLS.Certificates, NextProtos: []string{"echo"}},
		fmt.Sprintf(
			"const ca = %q;",
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		)
}

func TestASocketCarriesMuchBothWaysAndHalfCloses(t *testing.T) {
	expectOfNode(t, loopbackOnly(), serveTCP(t, echoBytes)+`
		const socket = net.connect(at.port, at.host, () => console.log("connected to", socket.remoteAddress,
			socket.readyState));
		const closed = once(socket, "close");
		socket.end("é".repeat(4 << 20));
		console.log((await text(socket)) === "é".repeat(4 << 20), socket.bytesRead, await closed);`,
		"connected to 127.0.0.1 readOnly\ntrue 8388608 [ false ]")
}

func TestASocketCanWriteAfterItsPeerHasEnded(t *testing.T) {
	received := make(chan []byte, 1)
	expectOfNode(t, loopbackOnly(), serveTCP(t, func(conn net.Conn) {
		_ = conn.(*net.TCPConn).CloseWrite()
		data, _ := io.ReadAll(conn)
		received <- data
	})+`
		const socket = net.connect({ ...at, allowHalfOpen: true });
		await once(socket, "end");
		await once(socket.end("last words"), "close");`, "")
	if got := <-received; string(got) != "last words" {
		t.Errorf("the server got %q", got)
	}
}

func TestWhatWasWrittenArrivesThoughTheSocketIsThenDestroyed(t *testing.T) {
	identity, trust := testIdentity()
	identity.SessionTicketsDisabled = true // unread, they would turn the client's close into a reset
	for name, secure := range map[string]func(net.Conn) net.Conn{
		"net": func(conn net.Conn) net.Conn { return conn },
		"tls": func(conn net.Conn) net.Conn { return tls.Server(conn, identity) },
	} {
		received := make(chan string)
		// A second connection asks what the first brought.
		reporter := serveTCP(t, func(conn net.Conn) { fmt.Fprint(conn, <-received) })
		reporter = strings.Replace(reporter, "const at", "const report", 1)
		expectOfNode(t, loopbackOnly(), trust+reporter+serveTCP(t, func(conn net.Conn) {
			data, _ := io.ReadAll(secure(conn))
			received <- string(data)
		})+`
			const socket = `+name+`.connect({ ...at, ca });
			socket.write("last words", () => socket.destroy());
			console.log(await text(net.connect(report)));`, "last words")
	}
}

func TestAnIdleSocketTimesOutAndEndsWithItsScript(t *testing.T) {
	closed := make(chan struct{})
	expectOfNode(t, loopbackOnly(), serveTCP(t, func(conn net.Conn) { echoBytes(conn); close(closed) })+`
		const socket = net.connect(at, () => socket.setTimeout(10, () => (console.log("idle"), socket.unref())));`,
		"idle")
	select {
	case <-closed:
	case <-time.After(30 * time.Second):
		t.Error("the connection outlived the script")
	}
}

func TestASocketsFailuresHaveNodesCodes(t *testing.T) {
	expectOfNode(t, loopbackOnly(), serveTCP(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	})+`
		const socket = net.connect(at);
		socket.write("x");
		console.log(await failureOf(socket));
		for (const target of [{ port: 70000 }, "/run/some.sock"]) try { net.connect(target) }
			catch (error) { console.log(error.code) }`,
		"ECONNRESET\nERR_SOCKET_BAD_PORT\nERR_NOT_IMPLEMENTED")
}

func TestTLSVerifiesItsPeer(t *testing.T) {
	identity, trust := testIdentity()
	expectOfNode(t, loopbackOnly(), trust+serveTCP(t, func(conn net.Conn) { echoBytes(tls.Server(conn, identity)) })+`
		const socket = tls.connect({ ...at, ca, ALPNProtocols: ["echo"] }).end("sent early");
		console.log(await text(socket), socket.authorized, socket.alpnProtocol, socket.getProtocol());
		console.log(await failureOf(tls.connect(at)), await failureOf(tls.connect({ ...at, ca,
			servername: "other.test" })));
		const unverified = tls.connect({ ...at, rejectUnauthorized: false });
		await once(unverified, "secureConnect");
		console.log(unverified.authorized, unverified.destroy().destroyed);
		try { tls.connect({ ...at, pskCallback() {} }) } catch (error) { console.log(error.code) }`,
		"sent early true echo TLSv1.3\nERR_TLS_CERTIFICATE ERR_TLS_CERTIFICATE\nfalse true\nERR_NOT_IMPLEMENTED")
}

func TestAProgramMayCheckItsPeersNameItself(t *testing.T) {
	identity, trust := testIdentity()
	var leaked atomic.Bool
	expectOfNode(t, loopbackOnly(), trust+serveTCP(t, func(conn net.Conn) {
		secured := tls.Server(conn, identity)
		got, _ := io.ReadAll(secured)
		leaked.CompareAndSwap(false, string(got) == "secret")
		_, _ = secured.Write(got)
		secured.Close()
	})+`
		const other = { ...at, servername: "other.test", secureContext: tls.createSecureContext({ ca }) };
		console.log(await failureOf(tls.connect({ ...other, checkServerIdentity: (...given) =>
			tls.checkServerIdentity(...given) }).end("secret")));
		console.log(await failureOf(tls.connect({ ...at, checkServerIdentity() {} })));
		const socket = tls.connect({ ...other, checkServerIdentity(name, peer) {
			const passes = (host) => tls.checkServerIdentity(host, peer) === undefined;
			console.log(name, ["127.0.0.1", "EXAMPLE.com.", "127.0.0.2", "a.b.example.com"].map(passes).join());
		} }).end("sent early");
		console.log(await text(socket), socket.authorized);
		const { subject, raw, fingerprint256 } = socket.getPeerCertificate();
		console.log(subject.O, raw[0], fingerprint256.length);`,
		"ERR_TLS_CERT_ALTNAME_INVALID\nERR_TLS_CERTIFICATE\n"+
			"other.test true,true,false,false\nsent early true\nAcme Co 48 95")
	if leaked.Load() {
		t.Error("data went to a peer that the program refused")
	}
}

func TestASocketCanBeSecuredPartWay(t *testing.T) {
	identity, trust := testIdentity()
	expectOfNode(t, loopbackOnly(), trust+serveTCP(t, func(conn net.Conn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		fmt.Fprint(conn, "OK ", line)
		echoBytes(tls.Server(conn, identity))
	})+`
		const plain = net.connect(at);
		plain.write("STARTTLS\n");
		console.log(String(await once(plain, "data")).trim());
		const closed = once(plain, "close");
		console.log(await text(tls.connect({ socket: plain, ca }).end("secret")));
		await closed;`, "OK STARTTLS\nsecret")
}

func TestPlainDataIsNeverTakenForTLS(t *testing.T) {
	identity, trust := testIdentity()
	expectOfNode(t, loopbackOnly(), trust+serveTCP(t, func(conn net.Conn) {
		fmt.Fprint(conn, "injected")
		echoBytes(tls.Server(conn, identity))
	})+`
		console.log(await text(tls.connect({ ...at, ca }).end("x")).catch(() => "refused"));`, "refused")
}

func TestHTTPClients(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
			return
		}
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Location", "/elsewhere")
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusFound)
		}
		fmt.Fprintf(
			w,
			"%q",
			fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("Authorization"), r.ContentLength, string(body)),
		)
	}))
	defer server.Close()
	expectOfNode(t, loopbackOnly(), fmt.Sprintf("const url = %q;", server.URL)+`
		const put = http.request(url + "/a?b", { method: "put", auth: "u:p" });
		put.write("one ");
		const [response] = await once(put.end("two"), "response");
		console.log(response.statusCode, response.headers["set-cookie"], await text(response), response.complete);
		const hanging = http.get(url + "/hang", { timeout: 10 }).on("timeout", () => hanging.destroy());
		console.log(await failureOf(hanging), await failureOf(http.get(url + "/hang",
			{ signal: AbortSignal.timeout(10) })));
		for (const run of [() => https.get(url), () => http.get({ host: "a", path: "@b/" }), () => http.get(url,
			{ headers: { a: "\r\n" } })]) {
			try { run() } catch (error) { console.log(error.code) }
		}
		request.post(url, { json: { n: 1 } }, (error, { statusCode }, body) => console.log(error, statusCode,
			body));`, `
302 [ 'a=1', 'b=2' ] "PUT /a?b Basic dTpw 7 one two\n" true
ECONNRESET ABORT_ERR
ERR_INVALID_PROTOCOL
ERR_INVALID_ARG_VALUE
ERR_INVALID_CHAR
null 200 POST /  7 {"n":1}`)
}

// zone is a resolver and a dialer that touch no network.
type zone struct{ queries, dials atomic.Int32 }

func (z *zone) DialContext(context.Context, string, string) (net.Conn, error) {
	z.dials.Add(1)
	return nil, errors.New("nothing is dialled in this test")
}

func (z *zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	z.queries.Add(1)
	switch host {
	case "mixed.test":
		return []netip.Addr{netip.MustParseAddr("10.1.2.3"), netip.MustParseAddr("100.128.0.1")}, nil
	case "inner.test":
		return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, Server: "10.0.0.53:53", IsNotFound: true}
}

func (z *zone) LookupAddr(context.Context, string) ([]string, error) {
	return []string{"back.test."}, nil
}
func (z *zone) LookupCNAME(_ context.Context, name string) (string, error) { return name + ".", nil }
func (z *zone) LookupNS(context.Context, string) ([]*net.NS, error) {
	return []*net.NS{{Host: "ns.test."}}, nil
}
func (z *zone) LookupMX(context.Context, string) ([]*net.MX, error) {
	return []*net.MX{{Host: "mail.test.", Pref: 5}}, nil
}

func (z *zone) LookupSRV(context.Context, string, string, string) (string, []*net.SRV, error) {
	return "", []*net.SRV{{Target: "db.test.", Port: 1}}, nil
}

func (z *zone) LookupTXT(context.Context, string) ([]string, error) {
	z.queries.Add(1)
	return []string{"v=1"}, nil
}

func TestDNSTellsNothingOfPrivateAddresses(t *testing.T) {
	stub := &zone{}
	expectOfNode(t, egress.New(egress.Config{Resolver: stub, Dialer: stub}), `
		import { lookup } from "node:dns";
		const show = (promise) => promise.then(JSON.stringify,
			(error) => error.code + (error.message.includes("10.0.0.53") ? " leaks" : "")).then(console.log);
		await show(dns.lookup("mixed.test", { all: true }));
		for (const type of ["A", "MX", "NS", "SRV", "TXT", "CNAME", "SOA"]) await show(dns.resolve("mixed.test", type));
		for (const name of ["inner.test", "none.test", "n".repeat(300)]) await show(dns.resolve4(name));
		for (const address of ["100.128.0.1", "10.1.2.3"]) await show(dns.reverse(address));
		lookup("mixed.test", console.log);`, `
[{"address":"100.128.0.1","family":4}]
["100.128.0.1"]
[{"exchange":"mail.test","priority":5}]
["ns.test"]
[{"name":"db.test","port":1,"priority":0,"weight":0}]
[["v=1"]]
ENODATA
ERR_NOT_IMPLEMENTED
EACCES
ENOTFOUND
EINVAL
["back.test"]
EACCES
null 100.128.0.1 4`)
}

func TestEachNodeClientGoesThroughTheGuard(t *testing.T) {
	allowed, err := egress.ParseTarget("other.test")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		config egress.Config
		policy egress.Policy
		host   string
	}{
		"a private address":     {host: "10.1.2.3"},
		"one wrapped in IPv6":   {host: "::ffff:10.1.2.3"},
		"a name for one":        {host: "inner.test"},
		"outside the allowlist": {host: "mixed.test", policy: egress.Policy{Allow: egress.Allowlist{allowed}}},
		"with no network":       {host: "mixed.test", config: egress.Config{WentOffline: func() bool { return true }}},
	} {
		t.Run(name, func(t *testing.T) {
			stub := &zone{}
			test.config.Resolver = stub
			test.config.Dialer = stub
			expectOfNode(
				t,
				egress.New(test.config).For(test.policy),
				fmt.Sprintf("const at = { host: %q, port: 80 };", test.host)+`
				const upgrade = (to) => http.get({ ...to, headers: { upgrade: "echo" } });
				for (const connect of [net.connect, tls.connect, http.get, https.get, upgrade])
					console.log(await failureOf(connect(at)));
				if (at.host === "mixed.test") await dns.resolveTxt(at.host).then(console.log, () => {});`,
				strings.Repeat("EACCES\n", 5),
			)
			if stub.dials.Load() > 0 || test.host == "mixed.test" && stub.queries.Load() > 0 {
				t.Errorf("%d dials and %d queries were made", stub.dials.Load(), stub.queries.Load())
			}
		})
	}
}

func TestSocketsAndQueriesCountAsCalls(t *testing.T) {
	stub := &zone{}
	expectOfNode(t, egress.New(egress.Config{Resolver: stub, Dialer: stub}).For(egress.Policy{MaxCalls: 1}), `
		await dns.lookup("mixed.test");
		console.log(await failureOf(net.connect(80, "mixed.test")),
			await dns.lookup("mixed.test").catch((error) => error.code));`,
		"ERR_EGRESS_LIMIT ERR_EGRESS_LIMIT")
}
