//go:build integration

package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

const testWorkflows = "testdata/workflows"

// invocation is the output of `workflow run --json` and `workflow show --json`, and an answer of `workflow serve`.
type invocation struct {
	workflow.Report
	Output  []workflow.Line
	Journal []journal.Entry
}

// result is the workflow's, as compact JSON.
func (i invocation) result() string {
	compact, _ := json.Marshal(i.Result)
	return string(compact)
}

// workflow calls `workflow ARGS --json`.
func (h *host) workflow(args ...string) invocation {
	h.t.Helper()
	return jsonOf[invocation](h, append(append([]string{"workflow"}, args...), "--json")...)
}

// usePostgres gives the host's commands an empty database, on a server of the test's own.
func (h *host) usePostgres() {
	h.env = append(h.env, "DATABASE_URL="+journaltest.StartPostgres(h.t).NewDatabase(h.t))
}

// workflowServer is `nativesandbox workflow serve` on a port of the kernel's choosing.
type workflowServer struct {
	*host
	cmd          *exec.Cmd
	url, logPath string
}

func (h *host) serveWorkflows(args ...string) *workflowServer {
	h.t.Helper()
	s := &workflowServer{host: h, logPath: filepath.Join(h.t.TempDir(), "log")}
	log, err := os.Create(s.logPath)
	if err != nil {
		h.t.Fatal(err)
	}
	defer log.Close()
	s.cmd = h.command(append([]string{"workflow", "serve", "--port", "0"}, args...)...)
	s.cmd.Stderr = log
	if err := s.cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		if s.stop(syscall.SIGTERM); h.t.Failed() {
			h.t.Logf("a server's log:\n%.8000s", s.log())
		}
	})
	eventually(h.t, "the server has said a line", func() bool { return strings.Contains(s.log(), "\n") })
	s.url = regexp.MustCompile(`http://[\d.:]+`).FindString(s.log())
	if s.url == "" {
		h.t.Fatal("the server does not listen")
	}
	return s
}

func (s *workflowServer) log() string {
	text, _ := os.ReadFile(s.logPath)
	return string(text)
}

// stop signals the server, and returns its exit status.
func (s *workflowServer) stop(signal syscall.Signal) int {
	if s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(signal)
		_ = s.cmd.Wait()
	}
	return s.cmd.ProcessState.ExitCode()
}

// call makes a request, which must get the status.
func (s *workflowServer) call(status int, method, path, body string) (answer invocation) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Close = true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("%s %s: %s, want %d: %+v, %v", method, path, response.Status, status, answer.Error, err)
	}
	return answer
}

// settled waits until an invocation is neither pending nor running.
func (s *workflowServer) settled(id string) (state invocation) {
	s.t.Helper()
	eventually(s.t, "invocation "+id+" has settled", func() bool {
		state = s.call(http.StatusOK, "GET", "/v1/invocations/"+id, "")
		return state.Status != journal.StatusPending && state.Status != journal.StatusRunning
	})
	return state
}
