//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// workflowSandboxes returns the sandboxes of invocations, and the number of snapshots.
func (h *host) workflowSandboxes() (boxes []sandbox.Info, snapshots int) {
	h.t.Helper()
	all, err := h.manager().List(h.t.Context())
	succeed(h.t, err)
	for _, info := range all {
		if strings.HasPrefix(info.Name, "workflow-") {
			boxes = append(boxes, info)
		}
	}
	saved, err := h.manager().Snapshots(h.t.Context())
	succeed(h.t, err)
	return boxes, len(saved)
}

func (h *host) expectNoWorkflowSandbox() {
	h.t.Helper()
	boxes, snapshots := h.workflowSandboxes()
	expect(h.t, "the sandboxes and snapshots that are left", len(boxes)+snapshots, 0)
}

func TestWorkflowStepsTakeTurnsAtTheSandboxAndRollBack(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	file := writeWorkflow(t, `
		const box = await ctx.sandbox({ memory: 128, env: { WORD: "a" } });
		await box.writeFile("log", "start ");
		await ctx.step("flaky", async ({ attempt }) => {
			await box.exec("printf 'try" + attempt + " ' >> log; touch /etc/try" + attempt);
			if (attempt === 1) throw new Error("again");
		}, { retries: 1 });
		await ctx.step("slow", () => box.exec("printf late >> log; sleep 600"), { timeout: 1000 }).catch(() => {});
		await ctx.step("outer", async () => {
			await box.exec("printf 'outer ' >> log");
			await ctx.step("lost", async () => { await box.exec("rm log"); throw new Error("no"); }).catch(() => {});
			await ctx.step("kept", () => box.exec("printf 'inner ' >> log"));
		});
		await Promise.all([1, 2].map((n) => ctx.step("turn", async () => {
			await box.exec("printf '(" + n + "' >> log");
			await box.exec("printf ')' >> log");
		})));
		await ctx.hitl.wait({ title: "Go on?" });
		const { code, stdout } = await box.exec("echo $WORD /etc/try* $(ls /sys/class/net); exit 3");
		return [String(await box.readFile("log")), code, stdout, await box.exists("none"),
			await box.readFile("none").catch((e) => e.code),
			(await box.exec("sleep 600", { timeoutMs: 1 })).timedOut];`)
	expect(t, "the first run", h.workflow("run", file, "-i", "a", "--allow-sandbox").Status, journal.StatusWaitingHuman)
	boxes, snapshots := h.workflowSandboxes()
	expect(t, "the sandbox during the wait", boxes[0].State, sandbox.StateStopped)
	expect(t, "its network", boxes[0].Limits.Network, sandbox.NetworkNone)
	expect(t, "its memory", boxes[0].Limits.MemoryBytes, 128<<20)
	expect(t, "its snapshots", snapshots, 1)

	// Another host has the journal and not the files.
	other := newHost(t)
	succeed(t, os.MkdirAll(other.root, 0o700))
	succeed(t, os.CopyFS(filepath.Join(other.root, "workflows"), os.DirFS(filepath.Join(h.root, "workflows"))))
	other.fails(1, "does not have the files", "workflow", "resume", "a", "--action", "go", "--allow-sandbox")
	expect(t, "its status there", other.workflow("show", "a").Status, journal.StatusWaitingHuman)
	expect(t, "an end by force", other.workflow("cancel", "a", "--force").Status, journal.StatusCancelled)

	h.fails(1, "needs them to go on", "workflow", "resume", "a", "--action", "go")
	const want = `["start try2 outer inner (1)(2)",3,"a /etc/try2 lo\n",false,"ENOENT",true]`
	expect(t, "the result", h.workflow("run", "-i", "a", "--allow-sandbox").result(), want)
	h.expectNoWorkflowSandbox()
	expect(t, "the replay", h.workflow("run", "-i", "a").result(), want)
}

func TestWorkflowSandboxStaysWithinItsGrant(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.fails(1, "--allow-sandbox", "workflow", "run", writeWorkflow(t, `await ctx.sandbox();`))
	file := writeWorkflow(t, `
		for (const spec of [{ memory: "65MiB" }, { cpus: 64 }, { disk: 64 }, { image: "oci:/etc" },
			{ network: "bridge" }, { mounts: [{ source: "/", target: "/host" }] }, { publish: ["80:80"] }]) {
			ctx.log(await ctx.sandbox(spec).then(() => "made", (e) => e.message));
		}
		await (await ctx.sandbox()).exec("touch kept");
		throw new Error("no");`)
	r := h.fails(1, "no", "workflow", "run", file, "-i", "a", "--allow-sandbox", "--sandbox-memory", "64MiB")
	lines := strings.Split(r.stdout, "\n")
	for i, part := range []string{
		"--sandbox-memory", "--sandbox-cpus", "--sandbox-disk", "--sandbox-image", "--allow-host",
		`"mounts"`, `"publish"`,
	} {
		expect(t, lines[i]+" names "+part, strings.Contains(lines[i], part), true)
	}
	boxes, snapshots := h.workflowSandboxes()
	expect(t, "a failed one keeps only its snapshot", [2]int{len(boxes), snapshots}, [2]int{0, 1})
	h.ok("workflow", "rm", "a")
	h.expectNoWorkflowSandbox()
}

func TestWorkflowSandboxReachesOnlyTheGrantedHosts(t *testing.T) {
	n := newInternet(t)
	port := strconv.Itoa(n.port)
	file := writeWorkflow(t, `
		const box = await ctx.sandbox();
		const reach = async (host) => (await box.exec("bash -c 'exec 3<>/dev/tcp/" + host + "/`+port+`'",
			{ timeoutMs: 20_000 })).code === 0;
		return [await reach("listed.example.com"), await reach("other.example.com")];`)
	got := n.h.workflow("run", file, "--allow-sandbox", "--allow-host", "listed.example.com")
	expect(t, "what it reached", got.result(), `[true,false]`)
}

func TestWorkflowSandboxStopsForALongSleep(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	file := writeWorkflow(t, `
		const box = await ctx.sandbox();
		await box.exec("sleep 600 > /dev/null 2>&1 &");
		try { await ctx.sleep(600_000); } finally { ctx.log((await box.exec("echo awake")).stdout); }`)
	var output strings.Builder
	run := h.commandContext(t.Context(), "workflow", "run", file, "-i", "a", "--allow-sandbox")
	run.Stdout = &output
	succeed(t, run.Start())
	eventually(t, "the sandbox has stopped", func() bool {
		boxes, snapshots := h.workflowSandboxes()
		return snapshots == 1 && len(boxes) == 1 && boxes[0].State == sandbox.StateStopped
	})
	h.ok("workflow", "cancel", "a")
	_ = run.Wait() // its status follows
	expect(t, "the cancelled run's status", run.ProcessState.ExitCode(), 1)
	expect(t, "its finally block", strings.TrimSpace(output.String()), "awake")
	h.expectNoWorkflowSandbox()
}
