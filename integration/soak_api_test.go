//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
)

const apiClients = 64

// apiClient has at most one sandbox, and knows all that the server has told it about that.
type apiClient struct {
	*soak
	http    *http.Client
	url     string
	random  *rand.Rand
	number  int
	turns   int
	sandbox e2bSandbox
	files   []string // each holds its own name
}

// controlHeader has an idempotency key only for a call that makes something. Go's client takes one as leave to
// send a call again without telling, so a repeated DELETE would pass for a first one.
func (c *apiClient) controlHeader(path string) http.Header {
	header := http.Header{"X-Api-Key": {e2bKey}}
	if path == "/v2/sandboxes" || strings.HasSuffix(path, "/snapshots") {
		header.Set("Idempotency-Key", fmt.Sprint(c.number, "-", c.turns))
	}
	return header
}

func (c *apiClient) sandboxHeader() http.Header {
	return http.Header{
		"E2b-Sandbox-Id": {c.sandbox.SandboxID},
		"X-Access-Token": {c.sandbox.EnvdAccessToken},
		"Content-Type":   {"application/octet-stream"},
	}
}

// ask repeats a call until a server answers, which must be with the status. If a try was cut short,
// it may have taken effect, and the answer may have the status of a repeat instead.
func (c *apiClient) ask(method, path, body string, status, ofRepeat int) (answer string) {
	header := c.controlHeader(path)
	if strings.HasPrefix(path, "/files") {
		header = c.sandboxHeader()
	}
	wasCut := false
	c.persist(method+" "+path, func() bool {
		var got int
		got, answer = askOverHTTP(c.http, method, c.url+path, body, header)
		if got == 0 {
			c.noteCut(answer)
			wasCut = true
			return false
		}
		if got != status && (!wasCut || got != ofRepeat) {
			c.t.Errorf("%s %s on %q: %d %s; want %d", method, path, c.sandbox.SandboxID, got, answer, status)
		}
		return true
	})
	c.count("answers")
	return answer
}

// noteCut is for a call that got no answer, which only a kill excuses.
func (c *apiClient) noteCut(problem string) {
	if strings.Contains(problem, "Timeout") {
		c.t.Errorf("a call hung: %s", problem)
	}
	c.count("tries with no answer")
}

func (c *apiClient) turn() {
	c.turns++
	path := "/sandboxes/" + c.sandbox.SandboxID
	file := fmt.Sprint("file-", c.turns)
	switch dice := c.random.IntN(100); {
	case c.sandbox.SandboxID == "":
		c.createFrom("base")
	case dice < 25:
		c.ask("POST", "/files?path="+file, file, 200, 200)
		c.files = append(c.files, file)
		c.count("uploads")
	case dice < 55:
		c.persist("running a command", func() bool { return c.runs(`printf "$0" >"$0"`, file) })
		c.files = append(c.files, file)
		c.count("commands")
	case dice < 70:
		c.ask("POST", path+"/pause", fmt.Sprintf(`{"memory": %t}`, dice < 67), 204, 409)
		c.ask("POST", "/v2"+path+"/connect", `{"timeout": 3600}`, 201, 200)
		c.count("pauses")
	case dice < 75:
		c.ask("POST", path+"/timeout", `{"timeout": 3600}`, 204, 204)
	case dice < 83:
		saved := fmt.Sprintf("saved-%d-%d", c.number, c.turns)
		c.ask("POST", path+"/snapshots", `{"name": "`+saved+`"}`, 201, 201)
		c.checkAndKill()
		c.createFrom(saved)
		c.ask("DELETE", "/templates/"+saved, "", 204, 404)
		c.count("snapshots")
	default:
		c.checkAndKill()
		c.files = nil
	}
}

func (c *apiClient) createFrom(template string) {
	body := fmt.Sprintf(`{"templateID": %q, "timeout": 3600, "metadata": {"client": "%d"}}`, template, c.number)
	_ = json.Unmarshal([]byte(c.ask("POST", "/v2/sandboxes", body, 201, 201)), &c.sandbox) // ask has judged it
	c.count("creates")
}

// runs reports whether the server saw a script to its end.
func (c *apiClient) runs(script ...string) bool {
	ctx, call := connect.NewClientContext(c.t.Context())
	maps.Copy(call.RequestHeader(), c.sandboxHeader())
	call.RequestHeader().Del("Content-Type")
	request := &wire.StartRequest{Process: &wire.Config{Cmd: "/bin/sh", Args: append([]string{"-c"}, script...)}}
	stream, err := wire.NewProcessClient(c.http, c.url).Start(ctx, request)
	if err == nil {
		defer stream.Close()
		for stream.Receive() {
			if end := stream.Msg().GetEvent().GetEnd(); end != nil {
				expect(c.t, "the end of a command in "+c.sandbox.SandboxID, end.GetStatus(), "exit status 0")
				return true
			}
		}
		err = stream.Err()
	}
	if err == nil || connect.IsWireError(err) {
		c.t.Errorf("a command in %s did not end: %v", c.sandbox.SandboxID, err)
	}
	c.noteCut(fmt.Sprint(err))
	return false
}

// checkAndKill first finds the client's one sandbox, however often its create was repeated, with every file.
func (c *apiClient) checkAndKill() {
	id := c.sandbox.SandboxID
	var listed []e2bSandbox
	answer := c.ask("GET", fmt.Sprint("/v2/sandboxes?metadata=client%3D", c.number), "", 200, 200)
	if json.Unmarshal([]byte(answer), &listed) != nil || len(listed) != 1 || listed[0].SandboxID != id {
		c.t.Errorf("client %d has only %s, but the list is %s", c.number, id, answer)
	}
	for _, file := range c.files {
		expect(c.t, "a file of "+id, c.ask("GET", "/files?path="+file, "", 200, 200), file)
		c.count("files read back")
	}
	c.ask("DELETE", "/sandboxes/"+id, "", 204, 404)
	c.ask("GET", "/sandboxes/"+id, "", 404, 404)
	c.count("removals")
	c.sandbox = e2bSandbox{}
}

func TestSoakAPI(t *testing.T) {
	duration, _ := soakTime(t)
	server := newE2BServer(t, "--max-memory", "1024GiB")
	s := newSoak(server.host)
	connections := s.newSoakClient()
	var clients []*apiClient
	var turns []func()
	for number := range apiClients {
		c := &apiClient{soak: s, http: connections, url: server.url, random: clientRandom(number), number: number}
		clients = append(clients, c)
		turns = append(turns, c.turn)
	}
	stop := s.crowd(turns...)
	defer stop()
	s.disturb(duration, []string{"creates", "uploads", "commands", "pauses", "removals", "kills"}, func() {
		// A count, not a time, so that a slow machine gets as far between kills.
		s.awaitMore("answers", 1+rand.IntN(4*apiClients))
		time.Sleep(rand.N(retryPause))
		server.stop(syscall.SIGKILL)
		s.count("kills")
		server.start()
	})
	stop()
	if t.Failed() {
		return
	}

	for _, c := range clients {
		if c.sandbox.SandboxID != "" {
			c.checkAndKill()
		}
	}
	connections.CloseIdleConnections()
	server.stop(syscall.SIGTERM)
	expect(t, "the last server's exit status", server.cmd.ProcessState.ExitCode(), 0)
	expect(t, "errors in the log", strings.Join(server.logged(holding(`"level":"ERROR"`)), "\n"), "")
	s.checkNoLeaks()
	expect(t, "snapshots that are left", s.ok("snapshot", "ls", "--json"), "[]")
	s.checkNoLayersLeft()
	records, _ := os.ReadDir(filepath.Join(s.root, "api/sandboxes"))
	expect(t, "records that are left", fmt.Sprint(records), "[]")
	s.report("%d clients: %d creates, %d commands, %d uploads, %d pauses and %d snapshots, "+
		"with the server killed %d times. All %d files are there, and no create is doubled. Nothing leaks",
		apiClients, s.counted("creates"), s.counted("commands"), s.counted("uploads"), s.counted("pauses"),
		s.counted("snapshots"), s.counted("kills"), s.counted("files read back"))
}
