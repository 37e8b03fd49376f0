//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// runningGateway is `nativesandbox serve` on ports of the kernel's choosing.
type runningGateway struct {
	*host
	cmd           *exec.Cmd
	url, adminURL string
	client        *http.Client
	logEnded      chan struct{}

	mu       sync.Mutex
	logLines []string // but for the console's, which are only counted
	logBytes int
}

func (h *host) serve(args ...string) *runningGateway {
	h.t.Helper()
	g := &runningGateway{host: h, logEnded: make(chan struct{})}
	g.client = &http.Client{
		Timeout:   patience,
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 500 * time.Millisecond},
	}
	g.cmd = h.command(
		append(
			[]string{"serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--log-format", "json"},
			args...)...)
	log, err := g.cmd.StderrPipe()
	if err == nil {
		err = g.cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		if g.stop(syscall.SIGTERM); h.t.Failed() {
			h.t.Logf("the gateway's log:\n%.8000s", g.log())
		}
	})
	listening := make(chan struct{})
	go g.readLog(log, listening)
	select {
	case <-listening:
	case <-g.logEnded:
		h.t.Fatal("the gateway ended")
	case <-time.After(patience):
		h.t.Fatal("the gateway does not listen")
	}
	return g
}

func (g *runningGateway) readLog(log io.Reader, listening chan<- struct{}) {
	defer close(g.logEnded)
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var entry struct{ Msg, URL string }
		if len(lines.Bytes()) < 1000 {
			_ = json.Unmarshal(lines.Bytes(), &entry)
		}
		g.mu.Lock()
		if g.logBytes += len(lines.Bytes()); !strings.Contains(lines.Text(), `"msg":"console"`) {
			g.logLines = append(g.logLines, lines.Text())
		}
		g.mu.Unlock()
		switch entry.Msg {
		case "admin API listening":
			g.adminURL = entry.URL
		case "listening":
			g.url = entry.URL
			close(listening)
		}
	}
}

func (g *runningGateway) log() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.logLines, "\n")
}

// stop signals the gateway, and returns its exit status.
func (g *runningGateway) stop(signal syscall.Signal) int {
	g.client.CloseIdleConnections()
	if g.cmd.ProcessState == nil {
		_ = g.cmd.Process.Signal(signal)
		defer time.AfterFunc(patience, func() { _ = g.cmd.Process.Kill() }).Stop()
		<-g.logEnded
		_ = g.cmd.Wait()
	}
	return g.cmd.ProcessState.ExitCode()
}

// fetch returns a status and the start of a body, or else 0 and the error.
func (g *runningGateway) fetch(method, url string, body io.Reader, key string) (int, string) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("X-API-Key", key)
	response, err := g.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (g *runningGateway) get(path string) (int, string) { return g.fetch("GET", g.url+path, nil, "") }

func (g *runningGateway) answers(path string, status int, part string) {
	g.t.Helper()
	got, body := g.get(path)
	if got != status || !strings.Contains(body, part) {
		g.t.Errorf("%s: %d %.300q, want %d with %q", path, got, body, status, part)
	}
}

// residentMiB is the gateway's own memory.
func (g *runningGateway) residentMiB() float64 {
	var size, resident float64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", g.cmd.Process.Pid))
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		g.t.Errorf("reading the gateway's memory: %v", err)
	}
	return resident * float64(os.Getpagesize()) / (1 << 20)
}

// functionFiles makes a folder of pairs of names and contents, and returns the files' paths.
func (h *host) functionFiles(pairs ...string) (paths []string) {
	dir := h.t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		paths = append(paths, filepath.Join(dir, pair[0]))
		if err := os.WriteFile(paths[len(paths)-1], []byte(pair[1]), 0o644); err != nil {
			h.t.Fatal(err)
		}
	}
	return paths
}
