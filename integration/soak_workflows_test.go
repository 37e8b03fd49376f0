//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

const workflowClients = 16

// relayClient takes one invocation after another of the workflow relay to its end, through any of the servers.
type relayClient struct {
	*soak
	http          *http.Client
	servers       []*workflowServer
	number, turns int
}

func (s *soak) newRelayClient(number int, servers ...*workflowServer) *relayClient {
	return &relayClient{soak: s, http: s.newSoakClient(), servers: servers, number: number}
}

// ask repeats a call while the store is unavailable. Such a try may have taken effect, so a 409 may follow it.
func (c *relayClient) ask(method, path, body string, status int) (answer invocation) {
	isRepeat := false
	c.persist(method+" "+path, func() bool {
		server := c.servers[rand.IntN(len(c.servers))]
		got, text := askOverHTTP(c.http, method, server.url+path, body, http.Header{})
		if got == http.StatusServiceUnavailable && strings.Contains(text, `"store_unavailable"`) {
			c.count("503s")
			isRepeat = true
			return false
		}
		if got != status && (!isRepeat || got != http.StatusConflict) || json.Unmarshal([]byte(text), &answer) != nil {
			c.t.Errorf("%s %s: %d %s; want %d", method, path, got, text, status)
		}
		return true
	})
	return answer
}

func (c *relayClient) turn() {
	c.turns++
	id := fmt.Sprintf("runner-%d-%d", c.number, c.turns)
	start := fmt.Sprintf(`{"invocationId": %q, "input": {"runner": %[1]q}}`, id)
	c.ask("POST", "/v1/workflows/relay/invocations", start, http.StatusAccepted)
	c.ask("POST", "/v1/invocations/"+id+"/signal", `{"name": "baton", "payload": "passed"}`, http.StatusAccepted)
	var state invocation
	c.persist("waiting for "+id, func() bool {
		state = c.ask("GET", "/v1/invocations/"+id+"?waitMs=1000", "", http.StatusOK)
		return state.Status == journal.StatusCompleted || state.Error != nil
	})
	if state.result() != `"`+id+` 0 1 2 passed 3 4 5"` && !c.t.Failed() {
		c.t.Errorf("%s is %s with %s, %+v", id, state.Status, state.result(), state.Error)
	}
	c.count("invocations")
}

// checkNoStepIsRepeated allows a body to run again, but not once the next has begun, which saw it committed.
func checkNoStepIsRepeated(server *workflowServer) {
	latest := map[string]string{}
	for _, body := range regexp.MustCompile(`(runner-\S+) runs leg (\d)`).FindAllStringSubmatch(server.log(), -1) {
		id, leg := body[1], body[2]
		if leg < latest[id] {
			server.t.Errorf("%s ran leg %s after leg %s", id, leg, latest[id])
		}
		latest[id] = leg
	}
	if len(latest) == 0 {
		server.t.Error("a server ran no step")
	}
}

func TestSoakPostgres(t *testing.T) {
	duration, long := soakTime(t)
	database := journaltest.StartPostgres(t)
	url := database.NewDatabase(t)
	var servers []*workflowServer
	for range 2 { // as on two machines, they share only the database
		h := newHost(t)
		h.env = []string{"DATABASE_URL=" + url}
		server := h.serveWorkflows("--store", "postgres", "--workflows", testWorkflows, "--workers", "4")
		servers = append(servers, server)
	}
	s := newSoak(servers[0].host)
	var turns []func()
	for number := range workflowClients {
		turns = append(turns, s.newRelayClient(number, servers...).turn)
	}
	outages := []func(){
		func() { database.Restart(t, syscall.SIGQUIT, rand.N(time.Second)); s.count("crashes") },
		func() { database.Freeze(t, rand.N(time.Second)); s.count("freezes") },
		func() { database.Restart(t, syscall.SIGINT, rand.N(time.Second)); s.count("restarts") },
	}
	if long {
		const pastALease = 20 * time.Second
		outages = append(outages, func() { database.Freeze(t, pastALease); s.count("freezes") })
	}
	stop := s.crowd(turns...)
	defer stop()
	s.awaitMore("invocations", workflowClients)
	s.disturb(duration, []string{"crashes", "freezes", "restarts"}, func() {
		outages[s.counted("outages")%len(outages)]()
		s.count("outages")
		s.awaitMore("invocations", workflowClients+rand.IntN(workflowClients))
	})
	stop()

	conn, err := pgx.Connect(t.Context(), url)
	succeed(t, err)
	defer conn.Close(t.Context())
	count := func(rows string) (number int) {
		succeed(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM "+rows).Scan(&number))
		return number
	}
	expect(t, "completed", count("tide.workflow_invocations WHERE status = 'completed'"), s.counted("invocations"))
	s.persist("waiting for leases to end", func() bool { return count("pg_locks WHERE locktype = 'advisory'") == 0 })
	const connectionsOfAServer = 5 // its pool, and the one that holds its leases
	s.persist("waiting until no connection is left over", func() bool {
		return count("pg_stat_activity WHERE application_name = 'nativesandbox'") <= connectionsOfAServer*len(servers)
	})
	for _, server := range servers {
		eventually(t, "a server is healthy", func() bool {
			status, _ := askOverHTTP(http.DefaultClient, "GET", server.url+"/health", "", http.Header{})
			return status == http.StatusOK
		})
		checkNoStepIsRepeated(server)
		expect(t, "a server's exit status", server.stop(syscall.SIGTERM), 0)
		server.checkNoLeaks()
	}
	s.report("%d clients of two servers, with the database crashed %d times, restarted %d times and frozen %d times. "+
		"All %d invocations get their signal and the right result, and no committed step runs again. "+
		"Each of %d refusals is a 503. No lease or connection leaks", workflowClients, s.counted("crashes"),
		s.counted("restarts"), s.counted("freezes"), s.counted("invocations"), s.counted("503s"))
}
