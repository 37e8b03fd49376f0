package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func (r *rig) signal(name, payload string) {
	r.t.Helper()
	must(r.t, Signal(r.t.Context(), r.store, r.id, name, json.RawMessage(payload)))
}

// when does something as soon as a run logs a line.
func (r *rig) when(at string, do func()) {
	r.options.OnOutput = func(line Line) {
		if line.Message == at {
			do()
		}
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func TestSignalsAreKeptInOrderAndTakenOnce(t *testing.T) {
	t.Parallel()
	code := mainOf(`return [await waitFor("a"), await waitFor("b"), await waitFor("a", { timeout: 0 }),
		await waitFor("a", { timeout: 10 })];`)
	r := newRig(t)
	r.options.WaitGrace = time.Minute
	r.signal("a", "1")
	r.signal("a", "2")
	waiting := r.run(code)
	wantEqual(t, waiting.Status, journal.StatusWaiting)
	wantEqual(t, waiting.Signals, []string{"b"})
	r.signal("b", `{"n":3}`)
	r.complete(code).wantResult(t, `[1, {"n":3}, 2, null]`)
	wantError(t, Signal(t.Context(), r.store, r.id, "a", nil), ErrEnded)
}

func TestASignalReachesARunInProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.WaitGrace = time.Hour
	r.when("ready", func() { r.signal("go", "7") })
	r.complete(mainOf(`log("ready"); return waitFor("go", { timeout: 600_000 });`)).wantResult(t, `7`)
}

func TestASignalAfterTheTimeoutIsLeftForTheNextWait(t *testing.T) {
	t.Parallel()
	code := mainOf(`return [await waitFor("a", { timeout: 300 }), await waitFor("a")];`)
	r := newRig(t)
	time.Sleep(time.Until(r.run(code).WakeAt) + 2*time.Millisecond)
	r.signal("a", "1")
	r.complete(code).wantResult(t, `[null, 1]`)
}

func TestAnEarlyAnswerIsKeptForTheWaitThatItNames(t *testing.T) {
	t.Parallel()
	code := mainOf(`
		const actions = [];
		const ship = { title: "t", name: "ship" };
		for (const request of [{ title: "One" }, { title: "Two" }, ship, ship])
			actions.push((await hitl.wait(request)).action);
		return actions;`)
	r := newRig(t)
	answer := func(name, action string) error {
		return PostAnswer(t.Context(), r.store, r.id, name, journal.Answer{Action: action})
	}
	wantError(t, answer("", "unnamed"), ErrNotWaiting)
	wantError(t, answer("task-of-another", "stray"), ErrNotWaiting)
	must(t, answer("ship", "3"))
	wantError(t, answer("ship", "twice"), ErrNotWaiting)
	first := r.run(code).Waits[0].TaskID
	must(t, answer(first[:len(first)-1]+"1", "2"))
	must(t, answer("One", "1"))
	wantEqual(t, r.run(code).Waits[0].Ordinal, 3)
	wantError(t, answer("One", "late"), ErrNotWaiting)
	must(t, answer("", "4"))
	r.complete(code).wantResult(t, `["1", "2", "3", "4"]`)
}

func TestCancelLetsFinallyBlocksRunTheirSteps(t *testing.T) {
	for name, blocked := range map[string]string{
		"a step":   `step("work", async () => { await writeFile("half", "x"); await sleep(1e9); })`,
		"a pause":  `step("work", () => { throw Error("no"); }, { retries: 1, backoff: 1e9 })`,
		"a sleep":  `sleep(1e9)`,
		"a human":  `hitl.wait({ title: "t" })`,
		"a signal": `waitFor("never")`,
		"a loop":   `Promise.all([1, 2].map(async () => { for (;;) await step("again", () => {}); }))`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			code := mainOf(`
				sleep(1e9);
				try { log("ready"); await ` + blocked + `; } catch (error) { log(error.name); throw error; }
				finally { await sleep(1); await step("undo", async () => log("undone", await listFiles())); }`)
			r := newRig(t)
			r.options.WaitGrace = 2e6 * time.Second
			r.when("ready", func() { must(t, Cancel(t.Context(), r.store, r.id, false)) })
			got := r.run(code)
			wantEqual(t, got.Status, journal.StatusCancelled)
			wantEqual(t, got.output, "ready|CancelledError|undone []")
			wantError(t, Cancel(t.Context(), r.store, r.id, false), ErrEnded)
		})
	}
}

func TestACancelOutlivesACrashInItsFinallyBlock(t *testing.T) {
	t.Parallel()
	code := func(pause string) string {
		return mainOf(`try { await waitFor("never"); } finally {
			await step("one", () => log("one"));
			await step("two", async () => { log("two"); await sleep(` + pause + `); });
		}`)
	}
	r := newRig(t)
	r.run(code("0"))
	must(t, Cancel(t.Context(), r.store, r.id, false))
	r.interrupt(code("1e9"), "two")
	got := r.run(code("0"))
	wantEqual(t, got.Status, journal.StatusCancelled)
	wantEqual(t, got.output, "two")
}

func TestCancelByForceRunsNoMoreCode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.when("ready", func() { must(t, Cancel(t.Context(), r.store, r.id, true)) })
	code := mainOf(`try { log("ready"); await sleep(1e9); } finally { log("finally"); }`)
	for _, output := range []string{"ready", ""} {
		got := r.run(code)
		wantEqual(t, got.Status, journal.StatusCancelled)
		wantEqual(t, got.output, output)
	}
}

func TestLateSignalsStayInOrder(t *testing.T) {
	t.Parallel()
	code := mainOf(`return [...await Promise.all([waitFor("a", { timeout: 300 }), waitFor("a")]), await waitFor("a")];`)
	r := newRig(t)
	time.Sleep(time.Until(r.run(code).WakeAt) + 2*time.Millisecond)
	r.signal("a", "1")
	r.signal("a", "2")
	r.complete(code).wantResult(t, `[null, 1, 2]`)
}

// lateStore has a message from the moment that it is first polled, as if that had come just after the last poll.
type lateStore struct {
	journal.Store
	message journal.Message
	reads   atomic.Int32
}

func (s *lateStore) Messages(ctx context.Context, id string, after int) ([]journal.Message, error) {
	if s.reads.Add(1) == 2 {
		if err := s.Post(ctx, id, s.message); err != nil {
			return nil, err
		}
	}
	return s.Store.Messages(ctx, id, after)
}

func TestAMessageThatWasSentInTimeBeatsItsDeadline(t *testing.T) {
	for name, race := range map[string]string{
		"a timeout": `waitFor("a", { timeout: 0 })`,
		"a sleep":   `Promise.race([waitFor("a"), sleep(0)])`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			sent := journal.Message{Kind: journal.KindSignal, Name: "a", Value: json.RawMessage("7"), At: now()}
			r.store = &lateStore{Store: r.store, message: sent}
			r.complete(mainOf("return "+race)).wantResult(t, `7`)
		})
	}
}

func TestMarkupTakesOnlyItsOwnSizeOfAnInbox(t *testing.T) {
	ctx := t.Context()
	store := journaltest.Open(t, journaltest.Options(t, "fs"))
	must(t, store.Create(ctx, NewInvocation("a", "main.ts", nil)))
	page := json.RawMessage(`"<p>&</p>"`)
	must(t, PostAnswer(ctx, store, "a", "early", journal.Answer{Action: "ok", Payload: page}))
	must(t, store.Post(ctx, "a", endingMessage("child", childEnding{Result: page})))
	messages, err := store.Messages(ctx, "a", 0)
	must(t, err)
	wantEqual(t, len(messages), 2)
	for _, message := range messages {
		wantEqual(t, strings.Contains(string(message.Value), string(page)), true)
	}
}
