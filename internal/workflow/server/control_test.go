package server

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func deploy(t *testing.T, server *Server, name, body string) {
	must(t, os.MkdirAll(filepath.Join(string(server.Dir), name), 0o755))
	must(t, os.WriteFile(filepath.Join(string(server.Dir), name, "main.ts"), []byte(mainOf(body)), 0o644))
}

func newWarmServer(t *testing.T, kind string) *Server {
	server := newServer(t, kind)
	server.Runner.KeepWarm = 4
	t.Cleanup(server.Runner.Close)
	return server
}

func (c client) result(id string) string {
	c.t.Helper()
	return string(c.await(id, journal.StatusCompleted).Result)
}

func (c client) send(id, verb, body string) {
	c.t.Helper()
	if got := c.call("POST", "/v1/invocations/"+id+"/"+verb, body); got.status != http.StatusAccepted {
		c.t.Fatalf("got %d %+v", got.status, got.Error)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestChildrenSignalsAndCancelsShareOneWorker(t *testing.T) {
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := newWarmServer(t, kind)
			server.MayStart = func(_, child string) bool { return child != "nap" }
			deploy(t, server, "listen", `try { return await waitFor("go"); } finally { await step("tidy", () => {}); }`)
			deploy(t, server, "parent", `
				const failed = await Promise.all([["double", { n: -1 }], ["nobody"], ["nap"], ["broken"]].map((args) =>
					child(...args).catch((e) => e.code)));
				child("two words");
				return [await child("double", { n: 2 }), failed, await child("listen")];`)
			c := serve(t, server)
			listener := func(parent string) (id string) {
				eventually(t, "the parent waits for its last child", func() bool {
					for _, child := range c.await(parent, journal.StatusWaiting).PendingChildren {
						id = child
					}
					return strings.HasSuffix(id, "-6")
				})
				wantEqual(t, c.await(id, journal.StatusWaiting).PendingSignals, []string{"go"})
				return id
			}
			parent := c.invoke("parent", "")
			c.send(listener(parent), "signal", `{"name": "go", "payload": 7}`)
			wantEqual(t, c.result(parent), `[4,["invalid-input","refused","refused","bundle"],7]`)
			c.call("POST", "/v1/invocations/"+parent+"/cancel", "").wantRefusal(t, 409, "invocation_ended")

			parent = c.invoke("parent", "")
			child := listener(parent)
			c.call("POST", "/v1/invocations/"+parent+"/signal", `{}`).wantRefusal(t, 400, "bad_request")
			c.send(parent, "cancel", "")
			c.await(parent, journal.StatusCancelled)
			c.await(child, journal.StatusCancelled)
			entries, err := server.Store.Entries(t.Context(), child)
			must(t, err)
			wantEqual(t, entries[len(entries)-1].Name, "tidy")
			eventually(t, "nothing is due", func() bool {
				due, err := server.Store.Due(t.Context(), []string{"parent", "listen"}, time.Now())
				return err == nil && len(due) == 0
			})
		})
	}
}

func TestEndlessRetriesHoldUpNoOtherInvocation(t *testing.T) {
	t.Parallel()
	server := newWarmServer(t, "fs")
	deploy(t, server, "hopeless", `await step("s", () => { throw Error("no"); }, { retries: Infinity });`)
	c := serve(t, server)
	hopeless := c.invoke("hopeless", "")
	c.await(hopeless, journal.StatusRunning)
	wantEqual(t, c.result(c.invoke("double", "")), "2")
	c.send(hopeless, "cancel", "")
	c.await(hopeless, journal.StatusCancelled)
}

func TestAnAnswerReachesAWaitBesideARunningStep(t *testing.T) {
	t.Parallel()
	server := newWarmServer(t, "fs")
	deploy(t, server, "busy", `
		const answers = Promise.all([hitl.wait({ title: "Now" }), hitl.wait({ title: "t", name: "too" })]);
		await Promise.race([step("long", () => sleep(1e9)), answers]);
		return (await answers).map((answer) => answer.action);`)
	c := serve(t, server)
	id := c.invoke("busy", "")
	c.send(id, "resume", `{"action": "2", "taskId": "too"}`)
	c.send(id, "resume", `{"action": "1", "taskId": "Now"}`)
	wantEqual(t, c.result(id), `["1","2"]`)
}

func TestADeployLeavesInvocationsInFlightOnTheirCode(t *testing.T) {
	t.Parallel()
	server := newWarmServer(t, "sqlite")
	deploy(t, server, "order", `await step("old", () => {}); await waitFor("go"); return "old";`)
	c := serve(t, server)
	first, second := c.invoke("order", ""), c.invoke("order", "")
	c.await(first, journal.StatusWaiting)
	deploy(t, server, "order", `await step("new", () => {}); return "new";`)
	wantEqual(t, c.result(c.invoke("order", "")), `"new"`)
	c.send(first, "signal", `{"name": "go"}`)
	wantEqual(t, c.result(first), `"old"`)

	c.stop()
	must(t, os.RemoveAll(filepath.Join(string(server.Dir), "order")))
	c = serve(t, server)
	c.call("POST", "/v1/workflows/order/invocations", "").wantRefusal(t, 404, "workflow_not_found")
	c.send(second, "signal", `{"name": "go"}`)
	wantEqual(t, c.result(second), `"old"`)
}

func TestListingComesInPages(t *testing.T) {
	t.Parallel()
	c := serve(t, newWarmServer(t, "sqlite"))
	c.await(c.invoke("approve", ""), journal.StatusWaitingHuman)
	for _, id := range []string{"a", "b", "c"} {
		c.invoke("double", `{"invocationId": "`+id+`"}`)
		wantEqual(t, c.call("GET", "/v1/invocations/"+id+"?waitMs=30000", "").Status, journal.StatusCompleted)
	}
	var pages []string
	for cursor := new(""); cursor != nil; {
		response, err := http.Get(c.base + "/v1/invocations?status=completed&limit=2&cursor=" + *cursor)
		must(t, err)
		var page struct {
			Invocations []workflow.Summary
			NextCursor  *string
		}
		must(t, json.NewDecoder(response.Body).Decode(&page))
		response.Body.Close()
		ids := ""
		for _, listed := range page.Invocations {
			ids += listed.InvocationID + listed.File
		}
		pages = append(pages, ids)
		cursor = page.NextCursor
	}
	wantEqual(t, pages, []string{"ab", "c"})
	for _, query := range []string{"status=done", "limit=0", "cursor=x", "workflow=%00"} {
		c.call("GET", "/v1/invocations?"+query, "").wantRefusal(t, 400, "bad_request")
	}
}

func TestAScheduleFiresOnceAmongServers(t *testing.T) {
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			options := journaltest.Options(t, kind)
			var c client
			for range 3 {
				server := newWarmServer(t, "fs")
				server.Store = journaltest.Open(t, options)
				c = serve(t, server)
			}
			for _, body := range []string{`{"cron": "61 * * * *"}`, `{"cron": "0 0 30 2 *"}`, `{"cron": "TZ=x"}`,
				`{"cron": "@daily", "timezone": "Mars/Olympus"}`, `{}`} {
				c.call("PUT", "/v1/schedules/double", body).wantRefusal(t, 400, "bad_request")
			}
			const everySecond = `{"cron": "* * * * * *", "workflow": "double", "input": {"n": 4}}`
			wantEqual(t, c.call("PUT", "/v1/schedules/tick", everySecond).status, 200)
			store := journaltest.Open(t, options)
			var fired []journal.Invocation
			eventually(t, "it has fired twice", func() bool {
				fired, _ = store.List(t.Context(), journal.Query{Status: journal.StatusCompleted})
				return len(fired) >= 2
			})
			wantEqual(t, c.call("DELETE", "/v1/schedules/tick", "").status, 200)
			c.call("DELETE", "/v1/schedules/tick", "").wantRefusal(t, 404, "schedule_not_found")
			for _, record := range fired {
				// Each id is a whole second, and ids are unique.
				at, err := time.Parse("tick@2006-01-02T15:04:05Z", record.ID)
				if err != nil || at.After(record.StartedAt) || at.Nanosecond() != 0 || string(record.Result) != "8" {
					t.Errorf("got %+v, %v", record, err)
				}
			}
		})
	}
}

func TestRetentionRemovesOnlyWhatHasEnded(t *testing.T) {
	t.Parallel()
	server := newWarmServer(t, "fs")
	server.Retention = time.Millisecond
	c := serve(t, server)
	waiting := c.invoke("approve", "")
	c.await(waiting, journal.StatusWaitingHuman)
	for _, id := range []string{c.invoke("double", ""), c.invoke("broken", "")} {
		eventually(t, "it is gone", func() bool { return c.call("GET", "/v1/invocations/"+id, "").status == 404 })
	}
	c.await(waiting, journal.StatusWaitingHuman)
}

func TestAClientThatWaitsStaysForTheChildren(t *testing.T) {
	t.Parallel()
	server := newWarmServer(t, "fs")
	deploy(t, server, "parent", `return child("slow");`)
	deploy(t, server, "slow", `await sleep(300); return 1;`)
	c := serve(t, server)
	id := c.invoke("parent", "")
	wantEqual(t, c.call("GET", "/v1/invocations/"+id+"?waitMs=30000", "").Status, journal.StatusCompleted)
}
