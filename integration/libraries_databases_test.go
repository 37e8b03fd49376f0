//go:build integration

package integration

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

// loopbackIdentity returns a self-signed certificate for 127.0.0.1 and its key, in PEM.
func loopbackIdentity(t *testing.T) (certificate, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return certificate, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func portForAServer(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startRedis runs a server that speaks only TLS until the end of the test, and returns its URL.
func startRedis(h *host, identity string) string {
	program, err := exec.LookPath("redis-server")
	require(h.t, err == nil, "Debian's redis-server")
	file := h.functionFiles("identity.pem", identity)[0]
	port := strconv.Itoa(portForAServer(h.t))
	server := exec.CommandContext(h.t.Context(), program, "--bind", "127.0.0.1", "--port", "0", "--tls-port", port,
		"--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no", "--requirepass", "secret",
		"--save", "", "--dir", h.t.TempDir())
	if err := server.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			conn.Close()
			return "rediss://:secret@127.0.0.1:" + port
		}
	}
	h.t.Fatal("Redis does not listen")
	return ""
}

// sessionsUsed makes requests at once and in a row, and returns how many connections answered them.
func sessionsUsed(g *runningGateway, client string) int {
	var mu sync.Mutex
	sessions := map[int]bool{}
	var callers sync.WaitGroup
	for caller := range 6 {
		callers.Go(func() {
			for round := range 5 {
				sent := fmt.Sprintf("%d-%d", caller, round)
				status, body := g.get("/databases/" + client + "?" + sent)
				var session struct {
					PID  int
					SSL  bool
					Echo string
				}
				if json.Unmarshal([]byte(body), &session) != nil || !session.SSL || session.Echo != sent {
					g.t.Errorf("%s, %s: %d %.300s", client, sent, status, body)
					return
				}
				mu.Lock()
				sessions[session.PID] = true
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return len(sessions)
}

func TestDatabaseClientsShareConnectionsWithTLSAcrossRequests(t *testing.T) {
	h := newLibraryHost(t)
	certificate, key := loopbackIdentity(t)
	g := h.serve(libraries+"servers/databases.js", "--allow-private-net", "127.0.0.1/32", "--pool-max-isolates", "1",
		"--env", "POSTGRES_URL="+journaltest.StartPostgresWithTLS(t, portForAServer(t), []byte(certificate+key)),
		"--env", "REDIS_URL="+startRedis(h, certificate+key), "--env", "CA="+certificate)
	expectPooled := func() {
		for client, poolSize := range map[string]int{"pg": 2, "postgres": 2, "redis": 1} {
			if used := sessionsUsed(g, client); used > poolSize {
				t.Errorf("%s used %d connections", client, used)
			}
		}
	}
	expectPooled()
	g.answers("/databases/rows", 200, "[13002500,13002500]")
	g.answers("/databases/untrusted", 200, `["ERR_TLS_CERTIFICATE","ERR_TLS_CERTIFICATE"]`)
	g.answers("/databases/drop", 204, "")
	expectPooled()
}
