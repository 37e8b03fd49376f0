//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// e2bSuites holds our tests that drive the server with E2B's own SDKs.
	e2bSuites = "testdata/e2b"
	e2bKey    = "e2b_00000000000000000000000000000000000000aa"
)

// e2bServer is `nativesandbox api` on a port of the kernel's choosing.
type e2bServer struct {
	*host
	args     []string
	url, key string
	cmd      *exec.Cmd
	logEnded chan struct{}

	mu       sync.Mutex
	logLines []string
}

// newE2BServer serves a fresh state folder, with e2bKey.
func newE2BServer(t testing.TB, args ...string) *e2bServer {
	t.Helper()
	h := newHost(t)
	h.env = append(h.env, "NATIVESANDBOX_API_KEY="+e2bKey)
	return h.serveE2B(args...)
}

func (h *host) serveE2B(args ...string) *e2bServer {
	h.t.Helper()
	s := &e2bServer{host: h, key: e2bKey}
	s.args = append([]string{"api", "--listen", "127.0.0.1:0", "--log-format", "json"}, args...)
	s.start()
	return s
}

// start also starts it again after stop, on the port that it had.
func (s *e2bServer) start(moreArgs ...string) {
	s.t.Helper()
	args := slices.Concat(s.args, moreArgs)
	if _, address, hadPort := strings.Cut(s.url, "://"); hadPort {
		args = append(args, "--listen", address)
	}
	s.cmd = s.command(args...)
	log, err := s.cmd.StderrPipe()
	succeed(s.t, err, s.cmd.Start())
	s.logEnded = make(chan struct{})
	s.t.Cleanup(func() {
		if s.stop(syscall.SIGTERM) && s.t.Failed() {
			s.t.Logf("the server's log, less its audit:\n%.8000s", strings.Join(s.logged(func(line string) bool {
				return !strings.Contains(line, `"msg":"audit"`)
			}), "\n"))
		}
	})
	listening := make(chan string, 1)
	go s.readLog(log, listening)
	select {
	case s.url = <-listening:
	case <-s.logEnded:
		s.t.Fatal("the server ended")
	case <-time.After(patience):
		s.t.Fatal("the server does not listen")
	}
}

func (s *e2bServer) readLog(log io.Reader, listening chan<- string) {
	defer close(s.logEnded)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		s.mu.Lock()
		s.logLines = append(s.logLines, lines.Text())
		s.mu.Unlock()
		var entry struct{ Msg, URL string }
		_ = json.Unmarshal(lines.Bytes(), &entry) // an error that ends it is plain text
		if entry.Msg == "listening" {
			listening <- entry.URL
		}
	}
}

// logged returns the lines of the log that are wanted.
func (s *e2bServer) logged(isWanted func(line string) bool) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.logLines), func(line string) bool { return !isWanted(line) })
}

// stop reports whether it was running.
func (s *e2bServer) stop(signal syscall.Signal) bool {
	if s.cmd.ProcessState != nil {
		return false
	}
	_ = s.cmd.Process.Signal(signal)
	<-s.logEnded
	_ = s.cmd.Wait()
	return true
}

// runSuite runs testdata/e2b/NAME.test.mjs, with the SDKs pointed at this server and the CLI on its PATH.
func (s *e2bServer) runSuite(name string, env ...string) {
	s.t.Helper()
	s.t.Log(s.runNode(env, "--test", "--test-reporter=spec", name+".test.mjs"))
}

// runNode must succeed, and returns what it printed.
func (s *e2bServer) runNode(env []string, args ...string) string {
	s.t.Helper()
	_, err := os.Stat(filepath.Join(e2bSuites, "node_modules"))
	require(s.t, err == nil, "`npm ci` in integration/%s", e2bSuites)
	client := &host{t: s.t, root: s.root}
	client.env = slices.Concat(
		[]string{"E2B_API_URL=" + s.url, "E2B_SANDBOX_URL=" + s.url, "E2B_API_KEY=" + s.key, "E2B_DOMAIN=e2b.invalid"},
		env,
	)
	return client.tool(e2bSuites, nodeForE2B(s.t), args...)
}

// nodeForE2B returns the Node.js that the build took V8 from, since the SDKs need 22.19 or later.
func nodeForE2B(t testing.TB) string {
	t.Helper()
	node := hostShell(t, `. ../build/v8.env && echo "$V8_PREFIX/bin/node"`)
	err := exec.Command(node, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run()
	require(t, err == nil, "Node.js 22.19 or later at %s", node)
	return node
}

// call makes a control call with a key, and decodes a reply that has a body.
func (s *e2bServer) call(key, method, path, body string, reply any) (status int) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	succeed(s.t, err)
	request.Header.Set("X-API-Key", key)
	request.Close = true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	succeed(s.t, err)
	defer response.Body.Close()
	if reply != nil && response.StatusCode != http.StatusNoContent {
		succeed(s.t, json.NewDecoder(response.Body).Decode(reply))
	}
	return response.StatusCode
}

// e2bSandbox is the reply to a create.
type e2bSandbox struct{ SandboxID, EnvdAccessToken, TrafficAccessToken, Domain, Message string }

// createSandbox takes the JSON of the request.
func (s *e2bServer) createSandbox(request string) (created e2bSandbox) {
	s.t.Helper()
	if status := s.call(s.key, "POST", "/v2/sandboxes", request, &created); status != http.StatusCreated {
		s.t.Fatalf("create %s: %d %s", request, status, created.Message)
	}
	return created
}
