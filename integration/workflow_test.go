//go:build integration

package integration

import (
	"bufio"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	refundExample = "../examples/refund/main.ts"
	largeRefund   = `{"order": 7, "cents": 25000}`
)

func TestWorkflowSecurityExample(t *testing.T) {
	t.Parallel()
	output := newHost(t).ok("workflow", "run", "../examples/security-test/main.ts")
	if strings.Count(output, "PASS ") != 10 || !strings.HasSuffix(output, "10 of 10 protections hold") {
		t.Error(output)
	}
}

func TestWorkflowRefundExample(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	suspended := h.fails(
		0,
		"suspended",
		"workflow",
		"run",
		refundExample,
		"-i",
		"order-7",
		"--input",
		largeRefund,
		"--store",
		"sqlite",
	)
	advice := regexp.MustCompile(`^invocation: order-7\nsuspended: waiting for human task task-\S+ \(wait #0\)\n` +
		`resume with: nativesandbox (.*)\n`).
		FindStringSubmatch(suspended.stderr)
	if advice == nil {
		t.Fatal(suspended)
	}
	expect(
		t,
		"the status in the list",
		jsonOf[[]invocation](h, "workflow", "ls", "--store", "sqlite", "--json")[0].Status,
		journal.StatusWaitingHuman,
	)
	resume := strings.Fields(strings.Replace(advice[1], "<action>", "approved", 1) + " --resolved-by ana")
	expect(t, "the output after the answer", h.ok(resume...), `issued {"order":7,"cents":25000}`)
	h.fails(1, "its status is completed", resume...)

	timeline := h.ok("workflow", "show", "order-7", "--store", "sqlite")
	for _, part := range []string{
		`"refunded"`, `step "draft the credit note" completed`,
		"credit-notes/7.json", "Refund order 7?", "approved by ana",
	} {
		if !strings.Contains(timeline, part) {
			t.Errorf("no %s in\n%s", part, timeline)
		}
	}
	h.ok("workflow", "rm", "order-7", "--store", "sqlite")
	h.fails(1, "no such invocation", "workflow", "show", "order-7", "--store", "sqlite")

	expect(t, "the schema's type", jsonOf[struct{ Type string }](h, "workflow", "schema", refundExample).Type, "object")
	expect(t, "the types", h.ok("workflow", "types"), strings.TrimSpace(workflow.Types))
	if output := h.ok("workflow", "test", "../examples"); !strings.HasSuffix(output, "5 passed, 0 failed") {
		t.Error(output)
	}
}

func TestWorkflowServerKeepsAWaitAcrossAKill(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	s := h.serveWorkflows("--workflows", "../examples")
	id := s.call(
		http.StatusAccepted,
		"POST",
		"/v1/workflows/refund/invocations",
		`{"input":`+largeRefund+`}`,
	).InvocationID
	expect(t, "status", s.settled(id).Status, journal.StatusWaitingHuman)
	s.stop(syscall.SIGKILL)

	s = h.serveWorkflows("--workflows", "../examples")
	s.call(http.StatusAccepted, "POST", "/v1/invocations/"+id+"/resume", `{"action":"approved"}`)
	expect(t, "result", s.settled(id).result(), `"refunded"`)
	h.fails(2, "--api-key", "workflow", "serve", "--host", "0.0.0.0")
}

// The delays are far apart, so that a busy machine keeps their order.
func TestWorkflowReplaysConcurrentChainsInOrder(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	file := h.functionFiles("main.ts", `export default { async main() {
		const wait = (ms) => { log("body"); return sleep(ms * 10) };
		const o=[]; await Promise.all([90,10,50].map(async ms=>{
			await step("s"+ms,()=>wait(ms)); o.push(ms); await step("t"+ms,()=>(log("body"), ms))}));
		return o.join() } }`)[0]
	for _, bodies := range []int{6, 0} {
		run := h.workflow("run", file, "-i", "chains")
		expect(t, "the order", run.result(), `"10,50,90"`)
		expect(t, "bodies run", len(run.Output), bodies)
	}
}

func TestWorkflowThatNoLongerMatchesLeavesItsJournal(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	files := h.functionFiles(
		"old.ts", `await step("pay", () => 1); await hitl.wait({ title: "Ship?" });`,
		"new.ts", `await sleep(1); await step("pay", () => 1);`)
	h.ok("workflow", "run", files[0], "-i", "order")
	before := h.ok("workflow", "show", "order", "--json")
	h.fails(
		1,
		`at position 1 the journal has op_step_begin "pay", but the code asked for op_set_timeout`,
		"workflow",
		"resume",
		"order",
		"--action",
		"approved",
		files[1],
	)
	expect(t, "the invocation", h.ok("workflow", "show", "order", "--json"), before)
	expect(
		t,
		"status with the old code",
		h.workflow("resume", "order", "--action", "approved").Status,
		journal.StatusCompleted,
	)
}

func TestWorkflowHasASandboxAndOneRunner(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	file := h.functionFiles("main.ts", `log("asleep"); await sleep(3600_000);`)[0]
	runner := h.command("workflow", "run", file, "-i", "nap")
	output, err := runner.StdoutPipe()
	if err == nil {
		err = runner.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	expect(t, "output", line, "asleep\n")
	if all := jsonOf[[]sandbox.Info](
		h,
		"ls",
		"--json",
	); len(all) != 1 || all[0].Image != "scratch" ||
		all[0].Limits.Network != sandbox.NetworkNone {
		t.Errorf("the sandboxes are %+v", all)
	}
	h.fails(1, "another process is running the invocation", "workflow", "run", file, "-i", "nap")
	_ = runner.Process.Signal(os.Interrupt)
	_ = runner.Wait()
	expect(t, "sandboxes left", h.ok("ls", "--json"), "[]")
	expect(t, "status", h.workflow("show", "nap").Status, journal.StatusRunning)
}

func TestWorkflowSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	files := h.functionFiles(
		"remote.ts",
		`import "https://example.test/mod.ts"`,
		"loop.ts",
		`for (let i = 0; i < 1e11; i++);`,
		"throws.ts",
		"\nthrow new Error('boom')",
	)
	h.fails(
		1,
		"Importing from 'https://' is not allowed. Only local file imports are permitted.",
		"workflow",
		"run",
		files[0],
	)
	h.fails(1, "--cpu-time-limit-ms", "workflow", "run", files[1], "--cpu-time-limit-ms", "100")
	h.fails(1, "throws.ts:2:", "workflow", "run", files[2])
	h.fails(
		1,
		"input.cents must be an integer of 0 or more, not -1",
		"workflow",
		"run",
		refundExample,
		"--input",
		`{"order":1,"cents":-1}`,
	)
	for text, flags := range map[string][]string{
		"not both":                   {"--input", "{}", "--input-file", "x"},
		"is not JSON":                {"--input", "{a}"},
		"is not valid":               {"-i", "../x"},
		"use fs, sqlite or postgres": {"--store", "redis"}, "out of scope": {"--argon", "x"},
	} {
		h.fails(2, text, append([]string{"workflow", "run", refundExample}, flags...)...)
	}
}

func TestWorkflowCommandsLoseNoDigitAndNoStepInSilence(t *testing.T) {
	const id = "9007199254740993"
	h := newHost(t)
	file := writeModules(t, "main.ts", `export default async () => {
		await hitl.wait({ title: "Go?" });
		step("slow", () => sleep(1e9));
	}`)
	h.fails(2, "write it as a string", "workflow", "run", file, "--input", `{"id": `+id+`}`)
	h.fails(2, "write it as a string", "workflow", "run", file, "--input-file", writeModules(t, "input.json", id))
	h.ok("workflow", "run", file, "-i", "a")
	h.fails(2, "write it as a string", "workflow", "resume", "a", "--action", "go", "--payload", id)

	h.fails(0, `unfinished steps: ["slow"]`, "workflow", "resume", "a", "--action", "go")
	expect(t, "the stored steps", strings.Join(h.workflow("show", "a").UnfinishedSteps, ","), "slow")
}
