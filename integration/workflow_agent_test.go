//go:build integration

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

// The model has the agent append to a file for agentTurns turns, but for one in which it asks a person.
const (
	agentTurns   = 9
	askingTurn   = 4
	agentsAnswer = `"1 2 3 approved 5 6 7 8 9"`
)

// mockModel remembers the idempotency key of each call, by turn.
type mockModel struct {
	mu    sync.Mutex
	calls map[int][]string
	// called gets the turn of each call, if there is room.
	called chan int
}

func (m *mockModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Messages []struct{ Content string } }
	if json.NewDecoder(r.Body).Decode(&asked) != nil || r.Header.Get("Authorization") != "Bearer "+modelKey {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	turn := len(asked.Messages) / 2
	m.mu.Lock()
	m.calls[turn] = append(m.calls[turn], r.Header.Get("Idempotency-Key"))
	m.mu.Unlock()
	select {
	case m.called <- turn:
	default:
	}
	heard := asked.Messages[len(asked.Messages)-1].Content
	reply := map[string]string{"run": fmt.Sprintf("echo %d >> log; sleep 0.02; echo $(cat log)", turn)}
	switch turn {
	case askingTurn:
		reply = map[string]string{"ask": "Go on?"}
	case askingTurn + 1:
		reply["run"] = "echo " + heard + " >> log; " + reply["run"]
	case agentTurns + 1:
		reply = map[string]string{"answer": strings.TrimSpace(heard)}
	}
	content, _ := json.Marshal(reply)
	fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, content)
}

func (m *mockModel) keysOf(turn int) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls[turn]
}

// A command that ran twice, or whose change was lost, would show in the answer. KILL_SEED chooses other points.
func TestWorkflowAgentSurvivesKillsAndARedeploy(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("KILL_SEED"), "1"), 10, 64)
	succeed(t, err)
	for stream, store := range journaltest.Kinds {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			torment := newAgentTorment(t, store, rand.New(rand.NewPCG(seed, uint64(stream))))
			server := torment.serve()
			const start = `{"invocationId": "agent", "input": {"task": "Count"}}`
			server.call(http.StatusAccepted, "POST", "/v1/workflows/agent/invocations", start)
			server = torment.killUntil(server, askingTurn)
			server.reaches("agent", journal.StatusWaitingHuman)

			const redeployed = `export default () => step("something else", () => "new");`
			succeed(t, os.WriteFile(filepath.Join(torment.dir, "agent/main.ts"), []byte(redeployed), 0o644))
			server.call(http.StatusAccepted, "POST", "/v1/invocations/agent/resume", `{"action": "approved"}`)
			server = torment.killUntil(server, agentTurns+1)
			expect(t, "the answer", server.reaches("agent", journal.StatusCompleted).result(), agentsAnswer)

			later := server.call(http.StatusAccepted, "POST", "/v1/workflows/agent/invocations", "").InvocationID
			expect(t, "a later one's result", server.reaches(later, journal.StatusCompleted).result(), `"new"`)
			torment.check()
			t.Logf("seed %d: %d kills", seed, torment.kills)
		})
	}
}

type agentTorment struct {
	*host
	store, dir string
	flags      []string
	model      *mockModel
	random     *rand.Rand
	kills      int
	// callsAtCommit is how many calls each turn had had when it was first seen to be committed.
	callsAtCommit map[int]int
}

func newAgentTorment(t *testing.T, store string, random *rand.Rand) *agentTorment {
	a := &agentTorment{host: newHost(t), store: store, dir: t.TempDir(), random: random, callsAtCommit: map[int]int{}}
	if store == "postgres" {
		a.usePostgres()
	}
	succeed(t, os.CopyFS(filepath.Join(a.dir, "agent"), os.DirFS("../examples/agent")))
	a.model = &mockModel{calls: map[int][]string{}, called: make(chan int, 1000)}
	mock := a.serveMock(a.model)
	a.env = append(a.env, "OPENAI_API_KEY="+modelKey)
	a.flags = []string{
		"--workflows", a.dir, "--store", store, "--allow-sandbox", "--allow-private-net", "127.0.0.1",
		"--env", "OPENAI_BASE_URL=https://" + mock + "/v1", "--bind-secret", "OPENAI_API_KEY=" + mock,
	}
	return a
}

func (a *agentTorment) serve() *workflowServer { return a.serveWorkflows(a.flags...) }

// killUntil kills one server after another, each at a random time after a call to the model, up to that of a turn.
func (a *agentTorment) killUntil(server *workflowServer, lastTurn int) *workflowServer {
	for turn := 0; turn < lastTurn; {
		// Every other server makes two calls, so that the agent gets on however slow the machine is.
		for calls := 1 + a.kills%2; calls > 0 && turn < lastTurn; calls-- {
			select {
			case turn = <-a.model.called:
			case <-time.After(patience):
				a.t.Fatalf("the model was not called after turn %d", turn)
			}
		}
		delay := time.Duration(a.random.Int64N(int64(150 * time.Millisecond)))
		if a.kills%2 == 0 {
			delay = time.Duration(a.random.Int64N(int64(time.Millisecond))) // before or during the commit
		}
		time.Sleep(delay)
		server.stop(syscall.SIGKILL)
		a.kills++
		a.noteCommits()
		for len(a.model.called) > 0 {
			turn = max(turn, <-a.model.called)
		}
		server = a.serve()
	}
	return server
}

// noteCommits returns the number of the model's turns that are committed.
func (a *agentTorment) noteCommits() (turn int) {
	for _, entry := range a.workflow("show", "agent", "--store", a.store).Journal {
		if entry.Op != "op_step_complete" || entry.Name != "think" {
			continue
		}
		turn++
		if a.callsAtCommit[turn] == 0 {
			a.callsAtCommit[turn] = len(a.model.keysOf(turn))
		}
	}
	return turn
}

func (a *agentTorment) check() {
	expect(a.t, "the committed turns", a.noteCommits(), agentTurns+1)
	keys := map[string]bool{}
	for turn, calls := range a.callsAtCommit {
		expect(a.t, fmt.Sprint("the calls of committed turn ", turn), len(a.model.keysOf(turn)), calls)
		for _, key := range a.model.keysOf(turn) {
			keys[key] = true
		}
	}
	expect(a.t, "the keys, one for each turn", len(keys), agentTurns+1)
	eventually(a.t, "the sandbox and its snapshots are gone", func() bool {
		boxes, snapshots := a.workflowSandboxes()
		return len(boxes)+snapshots == 0
	})
}
