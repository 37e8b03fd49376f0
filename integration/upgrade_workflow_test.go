//go:build integration

package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

// oldServices holds what the first release stored. Its README says how.
const oldServices = "testdata/v1-services"

// restoreFolder copies a folder that the first release wrote into the state root.
func (h *host) restoreFolder(fixture, name string) {
	h.t.Helper()
	if err := os.MkdirAll(h.root, 0o700); err != nil {
		h.t.Fatal(err)
	}
	stored := os.DirFS(filepath.Join(oldServices, "stored", fixture))
	if err := os.CopyFS(filepath.Join(h.root, name), stored); err != nil {
		h.t.Fatal(err)
	}
}

func TestUpgradeResumesSuspendedWorkflows(t *testing.T) {
	const want = `["approved","2 × tea",[0,255],"RangeError: none left",true]`
	workflows := filepath.Join(oldServices, "workflows")
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			h := newHost(t)
			if kind == "postgres" {
				database := journaltest.StartPostgres(t).NewDatabase(t)
				journaltest.Exec(t, database, pageText(t, filepath.Join(oldServices, "stored/postgres.sql")))
				h.env = append(h.env, "DATABASE_URL="+database)
			} else {
				h.restoreFolder(kind, "workflows")
			}
			stored := h.workflow("show", "typed", "--store", kind)
			expect(t, "the stored status", stored.Status, journal.StatusWaitingHuman)

			file := filepath.Join(workflows, "order/main.ts")
			typed := h.workflow("resume", "typed", file, "--action", "approved", "--store", kind)
			expect(t, "the result", typed.result(), want)
			if len(typed.Output) != 1 || typed.Output[0].Message != "shipping" {
				t.Errorf("only the last step should run, but the output is %v", typed.Output)
			}

			server := h.serveWorkflows("--workflows", workflows, "--store", kind)
			server.call(http.StatusAccepted, "POST", "/v1/invocations/served/resume", `{"action": "approved"}`)
			expect(t, "the served result", server.settled("served").result(), want)
		})
	}
}

func TestUpgradeSignalsAndCancelsSuspendedWorkflows(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.restoreFolder("sqlite", "workflows")
	workflows := filepath.Join(oldServices, "workflows")
	h.ok("workflow", "run", filepath.Join(workflows, "order/main.ts"), "-i", "typed", "--store", "sqlite")
	h.ok("workflow", "signal", "typed", "unheard", "--store", "sqlite")
	expect(t, "the status", h.workflow("cancel", "typed", "--store", "sqlite").Status, journal.StatusCancelled)

	server := h.serveWorkflows("--workflows", workflows, "--store", "sqlite")
	server.call(http.StatusAccepted, "POST", "/v1/invocations/served/signal", `{"name": "unheard"}`)
	expect(t, "the status after a signal", server.settled("served").Status, journal.StatusWaitingHuman)
	server.call(http.StatusAccepted, "POST", "/v1/invocations/served/cancel", `{}`)
	expect(t, "the status after a cancel", server.settled("served").Status, journal.StatusCancelled)
}
