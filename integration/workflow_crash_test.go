//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

const (
	ledgerWorkflow = testWorkflows + "/ledger/main.ts"
	ledgerSteps    = 200
)

// KILL_SEED chooses other points to kill at.
func TestWorkflowSurvivesKills(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("KILL_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	undisturbed := newHost(t).workflow("run", ledgerWorkflow)
	expect(t, "the undisturbed run", undisturbed.Status, journal.StatusCompleted)
	expect(t, "its bodies", len(undisturbed.Output), ledgerSteps)

	for stream, store := range journaltest.Kinds {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			random := rand.New(rand.NewPCG(seed, uint64(stream)))
			if store == "postgres" {
				h.usePostgres()
			}
			committed := 0
			kills := 0
			for killed := true; killed; {
				var bodies []int
				bodies, killed = runUntilKilled(h, store, random)
				if killed {
					kills++
				}
				if len(bodies) == 0 {
					continue
				}
				if bodies[0] < committed {
					t.Fatalf("step %d ran again, though %d steps were committed", bodies[0], committed)
				}
				// A body that has begun has seen the results of all the steps before it.
				committed = committedSteps(h, store)
				if committed < bodies[len(bodies)-1] {
					t.Fatalf("step %d began, but only %d steps are committed", bodies[len(bodies)-1], committed)
				}
			}
			final := h.workflow("show", "ledger", "--store", store)
			expect(t, "status", final.Status, journal.StatusCompleted)
			expect(t, "result", final.result(), undisturbed.result())
			expect(t, "committed steps", committedSteps(h, store), ledgerSteps)
			if t.Logf("seed %d: %d kills", seed, kills); kills < 4 {
				t.Error("too few kills to show anything")
			}
		})
	}
}

// runUntilKilled returns the steps whose bodies began. One kill in four falls in start-up or replay.
func runUntilKilled(h *host, store string, random *rand.Rand) (bodies []int, killed bool) {
	lines := 1 + random.IntN(20)
	delay := time.Duration(random.Int64N(int64(3 * time.Millisecond)))
	if random.IntN(4) == 0 {
		lines, delay = 0, delay*60
	}
	var stderr bytes.Buffer
	cmd := h.command("workflow", "run", ledgerWorkflow, "-i", "ledger", "--store", store)
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	output := bufio.NewReader(pipe)
	readBody := func() bool {
		line, err := output.ReadString('\n')
		if number := 0; err == nil {
			if _, err := fmt.Sscanf(
				line,
				"body %d",
				&number,
			); err != nil ||
				len(bodies) > 0 && number != bodies[len(bodies)-1]+1 {
				h.t.Fatalf("after the bodies %v came %.20q", bodies, line)
			}
			bodies = append(bodies, number)
		}
		return err != io.EOF
	}
	for len(bodies) < lines && readBody() {
	}
	time.Sleep(delay)
	_ = cmd.Process.Kill()
	for readBody() {
	}
	err = cmd.Wait()
	killed = cmd.ProcessState.ExitCode() == -1
	if err != nil && !killed {
		h.t.Fatalf("%v: %s", err, &stderr)
	}
	return bodies, killed
}

// committedSteps counts the ledger's steps, which its journal must hold once each and in order.
func committedSteps(h *host, store string) (count int) {
	for _, entry := range h.workflow("show", "ledger", "--store", store).Journal {
		if entry.Op == "op_step_complete" {
			expect(h.t, "a committed step", entry.Name, fmt.Sprint("post ", count))
			count++
		}
	}
	return count
}

func TestWorkflowServersTakeOverFromOneThatIsKilled(t *testing.T) {
	t.Parallel()
	first, second := newHost(t), newHost(t) // as on two machines, they share only the database
	first.usePostgres()
	second.env = first.env
	flags := []string{"--store", "postgres", "--workflows", testWorkflows, "--workers", "3"}
	victim := first.serveWorkflows(flags...)
	survivor := second.serveWorkflows(flags...)

	ids := make([]string, 8)
	for number := range ids {
		server := []*workflowServer{victim, survivor}[number%2]
		ids[number] = server.call(
			http.StatusAccepted,
			"POST",
			"/v1/workflows/parcel/invocations",
			fmt.Sprintf(`{"input":{"number":%d}}`, number),
		).InvocationID
	}
	eventually(
		t,
		"the victim is half-way through an invocation",
		func() bool { return strings.Contains(victim.log(), "carrying") },
	)
	victim.stop(syscall.SIGKILL)

	takenOver := 0
	for number, id := range ids {
		expect(t, "result", survivor.settled(id).result(), fmt.Sprintf(`"parcel %d delivered"`, number))
		labelling, carrying := fmt.Sprintf("labelling %d.", number), fmt.Sprintf("carrying %d.", number)
		if strings.Contains(victim.log(), carrying) {
			expect(t, "the survivor repeats a committed step", strings.Contains(survivor.log(), labelling), false)
			takenOver += strings.Count(survivor.log(), carrying)
		}
	}
	if t.Logf("%d invocations were taken over half-way", takenOver); takenOver == 0 {
		t.Error("the kill interrupted nothing")
	}
	expect(t, "the survivor's exit status", survivor.stop(syscall.SIGTERM), 0)
}
