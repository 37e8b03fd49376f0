package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

func TestServeRunsAndResumesAcrossARestart(t *testing.T) {
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := newServer(t, kind)
			c := serve(t, server)
			// With one worker, what follows a long sleep runs only if the sleep gives the worker up.
			asleep := c.invoke("nap", `{"input":{"ms":1e9}}`)
			waiting := c.invoke("approve", "")
			short := c.invoke("nap", `{"input":{"ms":2500}}`)
			expiring := c.invoke("approve", `{"input":{"ms":1000}}`)
			wantEqual(t, string(c.await(c.invoke("double", `{"input":{"n":4}}`), journal.StatusCompleted).Result), "8")
			task := c.await(waiting, journal.StatusWaitingHuman).PendingHumanWait.TaskID
			c.stop()

			c = serve(t, server)
			path := "/v1/invocations/" + waiting + "/resume"
			c.call("POST", path, `{}`).wantRefusal(t, 400, "bad_request")
			c.call("POST", path, `{"action":"approved","taskId":"task-other"}`).wantRefusal(t, 409, "not_waiting")
			wantEqual(t, c.call("POST", path, `{"action":"approved","comment":"ok","taskId":"`+task+`"}`).status, 202)
			c.call("POST", path, `{"action":"rejected"}`).wantRefusal(t, 409, "not_waiting")
			result := string(c.await(waiting, journal.StatusCompleted).Result)
			if !strings.HasPrefix(result, `{"action":"approved","payload":null,"comment":"ok"`) {
				t.Errorf("got %s", result)
			}
			wantEqual(t, string(c.await(short, journal.StatusCompleted).Result), `"rested"`)
			wantEqual(t, string(c.await(expiring, journal.StatusCompleted).Result), `"expired"`)
			if c.await(asleep, journal.StatusRunning).WakeAt.IsZero() {
				t.Error("a sleeping invocation has no wakeAt")
			}
		})
	}
}

func TestServeRefusals(t *testing.T) {
	t.Parallel()
	c := serve(t, newServer(t, "fs"))
	const double = "/v1/workflows/double/invocations"
	wantEqual(t, c.call("GET", "/health", "").status, 200)
	c.await(c.invoke("two%20words", `{"invocationId":"mine"}`), journal.StatusCompleted)
	c.call("POST", double, `{"invocationId":"mine"}`).wantRefusal(t, 409, "invocation_exists")
	for _, name := range []string{"nothing", "%2e%2e", "double%2f..%2fnap", "a%00"} {
		c.call("POST", "/v1/workflows/"+name+"/invocations", "").wantRefusal(t, 404, "workflow_not_found")
	}
	for _, body := range []string{`{`, `[]`, `{"n":1}`, `{"invocationId":"../x"}`} {
		c.call("POST", double, body).wantRefusal(t, 400, "bad_request")
	}
	c.call("POST", double, strings.Repeat(" ", workflow.MaxInputBytes+1)).wantRefusal(t, 413, "too_large")
	c.call("GET", double, "").wantRefusal(t, 405, "method_not_allowed")
	c.call("GET", "/v2", "").wantRefusal(t, 404, "not_found")
	c.call("GET", "/v1/invocations/nobody", "").wantRefusal(t, 404, "invocation_not_found")
	for _, header := range [][]string{
		{"Origin", "https://page.test"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "same-site"}, {"Host", "page.test:4100"},
	} {
		c.call("POST", double, "", header...).wantRefusal(t, 403, "forbidden")
	}
	wantEqual(
		t,
		c.call("GET", "/v1/invocations/mine", "", "Host", "LOCALHOST:4100", "Sec-Fetch-Mode", "cors").status,
		200,
	)

	wantEqual(t, c.await(c.invoke("double", `{"input":{"n":-1}}`), journal.StatusFailed).Error.Code, "invalid-input")
	failure := c.await(c.invoke("broken", ""), journal.StatusFailed).Error
	if !strings.Contains(failure.Message, "Importing from 'https://' is not allowed") {
		t.Errorf("got %+v", failure)
	}
}

func TestServeNeedsItsKey(t *testing.T) {
	t.Parallel()
	server := newServer(t, "fs")
	everywhere := &net.TCPAddr{IP: net.IPv4zero}
	if server.CheckAddress(everywhere) == nil || server.CheckAddress(&net.TCPAddr{}) == nil {
		t.Error("a server with no key may leave loopback")
	}
	server.Key = "secret"
	must(t, server.CheckAddress(everywhere))
	c := serve(t, server)
	wantEqual(t, c.call("GET", "/health", "").status, 200)
	const path = "/v1/invocations/nobody"
	c.call("GET", path, "").wantRefusal(t, 401, "unauthorized")
	c.call("GET", path, "", "Authorization", "Bearer secre").wantRefusal(t, 401, "unauthorized")
	c.call("GET", path, "", "X-API-Key", "secret", "Origin", "https://page.test").wantRefusal(t, 403, "forbidden")
	wantEqual(t, c.call("GET", path, "", "Authorization", "bearer secret", "Host", "flows.test").status, 404)
	wantEqual(t, c.call("GET", path, "", "X-API-Key", "secret").status, 404)
}

func TestServeRetriesWhatTheHostCouldNotRun(t *testing.T) {
	t.Parallel()
	server := newServer(t, "fs")
	var starts atomic.Int32
	var alwaysCrash atomic.Bool
	start := server.Runner.StartWorker
	server.Runner.StartWorker = func(ctx context.Context) (*jshost.Worker, error) {
		n := starts.Add(1)
		if n == 1 {
			return nil, errors.New("no room for a sandbox")
		}
		if n == 2 || alwaysCrash.Load() {
			exit := func(context.Context, []string, *os.File) (jshost.Exit, error) {
				return jshost.Exit{Status: 139}, nil
			}
			return jshost.Start(jshost.Runtime{}, exit, jshost.Warm{})
		}
		return start(ctx)
	}
	c := serve(t, server)
	c.await(c.invoke("double", ""), journal.StatusCompleted)
	alwaysCrash.Store(true)
	wantEqual(t, c.await(c.invoke("double", ""), journal.StatusFailed).Error.Code, "crashed")
	wantEqual(t, starts.Load(), 3+maxCrashes)
}

func TestServeOutlivesAStuckConnectionToItsStore(t *testing.T) {
	t.Parallel()
	direct := journaltest.Options(t, "postgres")
	relay := journaltest.StartRelay(t, direct.URL)
	server := newServer(t, "fs")
	server.Store = journaltest.Open(t, stores.Options{Kind: "postgres", URL: relay.URL, LeaseTimeout: 2 * time.Second})
	c := serve(t, server)
	c.await(c.invoke("double", ""), journal.StatusCompleted)

	relay.Mute()
	// Another server accepts the work, so that this one can hear of it only from the store.
	record := workflow.NewInvocation("late", "main.ts", nil)
	record.Workflow = "double"
	record.DueAt = record.StartedAt
	must(t, journaltest.Open(t, direct).Create(t.Context(), record))

	c.awaitHealth(http.StatusServiceUnavailable)
	c.awaitHealth(http.StatusOK)
	c.await("late", journal.StatusCompleted)
}

func TestServeRefusesIntegersThatADoubleRounds(t *testing.T) {
	t.Parallel()
	const pastSafe = "9007199254740993"
	c := serve(t, newServer(t, "fs"))
	refusal := c.call("POST", "/v1/workflows/approve/invocations", `{"input": {"id": `+pastSafe+`}}`)
	refusal.wantRefusal(t, http.StatusBadRequest, "bad_request")

	id := c.invoke("approve", "")
	c.await(id, journal.StatusWaitingHuman)
	refusal = c.call("POST", "/v1/invocations/"+id+"/resume", `{"action": "yes", "payload": `+pastSafe+`}`)
	refusal.wantRefusal(t, http.StatusBadRequest, "bad_request")
}
