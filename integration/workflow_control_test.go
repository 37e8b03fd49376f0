//go:build integration

package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func TestWorkflowCommandsSignalCancelAndRunChildren(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := writeWorkflows(t, map[string]string{
		"quick": `return 1;`,
		"listen": `try { return await ctx.waitFor("go"); }
			finally { await ctx.step("tidy", () => ctx.log("tidied")); }`,
		"parent": `return [await ctx.child("quick"), await ctx.waitFor("early"), await ctx.child("listen")];`,
	})
	begin := func(id string) (child string) {
		first := h.workflow("run", filepath.Join(dir, "parent/main.ts"), "-i", id)
		expect(t, "what it waits for", strings.Join(first.PendingSignals, ","), "early")
		return h.workflow("signal", id, "early", "--payload", "2").PendingChildren[0]
	}
	h.ok("workflow", "signal", begin("one"), "go", "--payload", "3")
	expect(t, "the parent's result", h.workflow("show", "one").result(), `[1,2,3]`)
	h.fails(1, "has ended", "workflow", "signal", "one", "go")

	child := begin("two")
	cancelled := h.workflow("cancel", "two")
	expect(t, "the parent", cancelled.Status, journal.StatusCancelled)
	expect(t, "the child's finally block", cancelled.Output[0].Message, "tidied")
	h.fails(1, "was cancelled", "workflow", "run", "-i", child)

	page := jsonOf[[]workflow.Summary](h, "workflow", "ls", "--status", "cancelled", "--limit", "1", "--json")
	expect(t, "the first page", len(page) == 1 && page[0].InvocationID == "two", true)
	page = jsonOf[[]workflow.Summary](h, "workflow", "ls", "--status", "Cancelled", "--cursor", "two", "--json")
	expect(t, "the second page", len(page) == 1 && page[0].InvocationID == child, true)
}

func TestWorkflowKeepsItsCodeUntilAFileIsNamed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	file := writeWorkflow(t, `await ctx.step("a", () => {}); await ctx.hitl.wait({ title: "One" });
		await ctx.hitl.wait({ title: "Two" }); return "old";`)
	original, err := os.ReadFile(file)
	succeed(t, err)
	edit := func(old, replacement string) {
		succeed(t, os.WriteFile(file, []byte(strings.Replace(string(original), old, replacement, 1)), 0o644))
	}
	for _, id := range []string{"pinned", "moved"} {
		h.ok("workflow", "run", file, "-i", id)
		h.ok("workflow", "resume", id, "--action", "early", "--task", "Two")
	}
	edit(`"a"`, `"b"`)
	h.fails(1, "determinism violation", "workflow", "run", file, "-i", "pinned")
	edit(`"old"`, `"new"`)
	h.ok("workflow", "run", file, "-i", "moved")
	succeed(t, os.Remove(file))
	expect(t, "the pinned one", h.workflow("resume", "pinned", "--action", "go").result(), `"old"`)
	expect(t, "the moved one", h.workflow("resume", "moved", "--action", "go").result(), `"new"`)
}

func TestWorkflowScheduleStartsAnInvocationOnAServer(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.fails(2, "not valid", "workflow", "schedule", "add", "tick", "--cron", "often")
	h.ok("workflow", "schedule", "add", "tick", "--cron", "* * * * * *", "--timezone", "Europe/Paris")
	h.serveWorkflows("--workflows", writeWorkflows(t, map[string]string{"tick": `return 1;`}))
	eventually(t, "it has fired", func() bool {
		return strings.Contains(h.ok("workflow", "ls", "--status", "completed"), "tick@")
	})
	expect(t, "the list", strings.Contains(h.ok("workflow", "schedule", "ls"), "Europe/Paris"), true)
	h.ok("workflow", "schedule", "rm", "tick")
	expect(t, "the empty list", len(jsonOf[[]workflow.Schedule](h, "workflow", "schedule", "ls", "--json")), 0)
}

func TestWorkflowCommandsGoAsFarAsTheyCanWithoutTheGrants(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	const use = `ctx.step("use", () => ctx.env.REGION)`
	dir := writeWorkflows(t, map[string]string{
		"ask":    `await ctx.hitl.wait({ title: "t" }); return ` + use + `;`,
		"tidy":   `try { await ctx.waitFor("never"); } finally { ctx.log(await ` + use + `); }`,
		"parent": `await ctx.waitFor("go"); return ctx.child("use");`,
		"use":    `return ` + use + `;`,
		"box":    `await ctx.waitFor("go"); return ctx.sandbox().catch(() => "none");`,
	})
	granted := func(args ...string) invocation { return h.workflow(append(args, "--env", "REGION=eu")...) }
	begin := func(name, id string) { granted("run", filepath.Join(dir, name, "main.ts"), "-i", id) }

	begin("ask", "answered")
	h.fails(1, "needs them to go on", "workflow", "resume", "answered", "--action", "go")
	expect(t, "the result", granted("run", "-i", "answered").result(), `"eu"`)

	begin("ask", "plain")
	expect(t, "a cancel that needs no grant", h.workflow("cancel", "plain").Status, journal.StatusCancelled)
	begin("tidy", "tidy")
	expect(t, "a cancel that needs one", h.workflow("cancel", "tidy").Status, journal.StatusRunning)
	h.fails(1, "was cancelled", "workflow", "run", "-i", "tidy", "--env", "REGION=eu")

	begin("parent", "parent")
	h.ok("workflow", "signal", "parent", "go")
	expect(t, "the child's result", granted("run", "-i", "parent").result(), `"eu"`)
	begin("box", "box")
	expect(t, "one that wants its sandbox", h.workflow("signal", "box", "go").Status, journal.StatusRunning)

	server := h.serveWorkflows("--workflows", dir, "--env", "REGION=us")
	server.call(http.StatusAccepted, "POST", "/v1/workflows/ask/invocations", `{"invocationId": "served"}`)
	server.settled("served")
	h.ok("workflow", "resume", "served", "--action", "go")
	expect(t, "the server's result", server.settled("served").result(), `"us"`)
}
