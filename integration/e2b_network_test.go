//go:build integration

package integration

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// answerHTTP serves on the outside's public address, and returns its port.
func answerHTTP(t *testing.T) int {
	listener, err := net.Listen("tcp4", outsideAddress+":0")
	succeed(t, err)
	answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }
	server := &http.Server{Handler: http.HandlerFunc(answer)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestE2BNetworkRulesOnlyNarrowTheOperators(t *testing.T) {
	n := newTestNetwork(t)
	var openPort, otherPort int
	n.fromOutside(func() {
		openPort = answerHTTP(t)
		otherPort = answerHTTP(t)
		serveDNS(t, privateAddress)
	})
	h := newHost(t)
	h.env = []string{
		"NATIVESANDBOX_API_KEY=" + e2bKey, "NATIVESANDBOX_SUBNET=" + testSubnet, "NATIVESANDBOX_DNS=" + privateAddress,
	}
	s := h.serveE2B("--listen", "0.0.0.0:0", "--allow-private-net", testSubnet+","+hostAddress)
	s.url = "http://127.0.0.1" + s.url[strings.LastIndex(s.url, ":"):]
	env := []string{
		"OUTSIDE=" + outsideAddress, "HOST=" + hostAddress,
		fmt.Sprint("OPEN_PORT=", openPort), fmt.Sprint("OTHER_PORT=", otherPort),
	}
	s.runSuite("network", env...)

	hostShell(t, `curl -fsS -H "X-API-Key: $1" -d '{}' "$2/v2/sandboxes"`, s.key, s.url)
	s.stop(syscall.SIGTERM)
	s.start("--allow-host", fmt.Sprint(outsideAddress, ":", openPort))
	s.runSuite("network", append(env, "OPERATOR_HAS_A_LIST=1")...)
}
