package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

// waitGrace is how long a run that awaits a message stays for its sleeps.
const waitGrace = 5 * time.Second

// workflowRun is what the commands that may run an invocation share.
type workflowRun struct {
	c  *cli.Context
	id string
	// file is the command's FILE, if it has one.
	file    string
	runner  *workflow.Runner
	grants  *workflowGrants
	store   journal.Store
	library *workflow.Library

	mu         sync.Mutex // relatives print too
	transcript workflow.Transcript
}

// withRunOf is withRun for the invocation that the first argument names.
func withRunOf(c *cli.Context, action func(context.Context, *workflowRun) error) error {
	id, err := invocationID(c.Args().First())
	if err != nil {
		return err
	}
	return withRun(c, id, action)
}

func withRun(c *cli.Context, id string, action func(context.Context, *workflowRun) error) (err error) {
	ctx, stop := exit.SignalContext(c)
	defer stop()
	run := &workflowRun{c: c, id: id}
	run.runner, run.grants, err = newWorkflowRunner(c)
	if err != nil {
		return err
	}
	run.runner.KeepWarm = usualWorkflowWorkers()
	defer run.runner.Close()
	run.store, err = openStore(ctx, c)
	if err != nil {
		return err
	}
	defer run.store.Close()
	run.library = &workflow.Library{Runner: run.runner, Store: run.store}
	err = action(ctx, run)
	if err != nil && ctx.Err() != nil && !errors.As(err, new(exit.Status)) {
		return fmt.Errorf("interrupted; carry on with: %s", run.command(id, "run -i", "", run.file))
	}
	return withStoreHint(c, err)
}

// codeOf returns the code of the command's FILE, or else that to which an invocation is pinned.
func (r *workflowRun) codeOf(ctx context.Context, record journal.Invocation) (code workflow.Code, err error) {
	if r.file != "" {
		code, err = r.library.Current(ctx, r.file)
	} else {
		code, err = r.library.Pinned(ctx, record, "")
	}
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		err = r.report(journal.State{Status: journal.StatusFailed, Error: failure})
	}
	return code, err
}

// carryOn runs the invocation. answered is the task that it has just been given an answer to, if any.
func (r *workflowRun) carryOn(ctx context.Context, claim *workflow.Claim, code workflow.Code, answered string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	relatives := newRelatives(r)
	outcome, err := r.runWith(ctx, relatives, claim, code)
	needsGrant := errors.Is(err, workflow.ErrNeedsGrant)
	if err != nil && !needsGrant {
		stop()
	}
	err = cmp.Or(err, relatives.wait())
	switch {
	case needsGrant && claim.Record.Workflow != "" && r.file == "" && !claim.Record.Status.Ended():
		return r.reportSent(ctx, "a server will carry on with it")
	case needsGrant:
		return fmt.Errorf("%w; add them to: %s", err, r.command(r.id, "run -i", "", r.file))
	case err != nil:
		return err
	}
	if answered != "" && outcome.Status == journal.StatusCompleted && !slices.Contains(outcome.Resolved, answered) {
		printer.Notef("the answer came too late: the workflow completed without it")
	}
	return r.report(outcome.State)
}

// runWith runs the invocation again for as long as it gets messages, from its children or from others.
func (r *workflowRun) runWith(
	ctx context.Context, relatives *relatives, claim *workflow.Claim, code workflow.Code,
) (workflow.Outcome, error) {
	record := claim.Record
	record.File = cmp.Or(code.File, record.File)
	options := relatives.optionsFor(ctx, record)
	options.Nudge = relatives.nudge
	// Children that an earlier command left half-way.
	for _, child := range record.Children {
		relatives.offer(ctx, child)
	}
	var resolved []string
	for {
		outcome, err := r.runner.Run(ctx, claim, code, options)
		resolved = append(resolved, outcome.Resolved...)
		outcome.Resolved = resolved
		if err != nil || !outcome.Status.Waits() {
			return outcome, err
		}
		for canGoOn := false; !canGoOn; {
			isLastLook := relatives.isIdle()
			canGoOn, err = claim.CanGoOn(ctx)
			if err != nil || isLastLook && !canGoOn {
				return outcome, err
			}
			if !canGoOn {
				relatives.awaitNews(outcome.WakeAt)
			}
		}
	}
}

func (r *workflowRun) output(line workflow.Line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.c.Bool("json") {
		r.transcript.Add(line)
		return
	}
	out := os.Stdout
	if line.Level == "warn" || line.Level == "error" {
		out = os.Stderr
	}
	fmt.Fprintln(printer.ForHostileOutput(out), line.Message)
}

func (r *workflowRun) printJSON(state journal.State) error {
	return printer.JSON(struct {
		workflow.Report
		Output []workflow.Line `json:"output"`
	}{workflow.NewReport(r.id, state), r.transcript.Lines()})
}

func (r *workflowRun) report(state journal.State) error {
	if r.c.Bool("json") {
		if err := r.printJSON(state); err != nil {
			return err
		}
	}
	if state.Error != nil {
		printer.Notef("the workflow failed: %s", cmp.Or(state.Error.Stack, state.Error.Message))
		return exit.Status(exit.Failure)
	}
	if len(state.UnfinishedSteps) > 0 {
		printer.Notef("%s", workflow.UnfinishedNote(state.UnfinishedSteps))
	}
	if state.Status == journal.StatusCancelled && r.c.Command.Name != "cancel" {
		printer.Notef("the invocation was cancelled")
		return exit.Status(exit.Failure)
	}
	r.explainSuspension(r.id, r.file, state)
	return nil
}

// explainSuspension says what an invocation waits for, and how to carry on with it.
func (r *workflowRun) explainSuspension(id, file string, state journal.State) {
	say := func(format string, args ...any) {
		fmt.Fprintln(os.Stderr, printer.Escape(fmt.Sprintf(format, args...)))
	}
	waits := workflow.OpenWaits(state)
	for _, wait := range waits {
		flags := " --action <action>"
		if len(waits) > 1 {
			flags += " --task " + quoteWord(wait.TaskID)
		}
		say("suspended: waiting for human task %s (wait #%d)", wait.TaskID, wait.Ordinal)
		say("resume with: %s", r.command(id, "resume", flags, file))
	}
	for _, name := range state.Signals {
		say("suspended: waiting for the signal %q", name)
		say("send it with: %s", r.command(id, "signal", " "+quoteWord(name), ""))
	}
	if !state.WakeAt.IsZero() {
		carryOn := r.command(id, "run -i", "", file)
		say("a sleep ends at %s; from then, carry on with: %s", state.WakeAt.Format(time.RFC3339), carryOn)
	}
}

// command returns a command line for an invocation, with the flags that find it again and those that grant.
func (r *workflowRun) command(id, verb, flags, file string) string {
	for _, name := range []string{"store", "source-root", "workflows", "root"} {
		value := r.c.String(name)
		fromVariable := name == "root" && value == os.Getenv(stateroot.Variable)
		if r.c.IsSet(name) && !fromVariable {
			flags += " --" + name + " " + quoteWord(value)
		}
	}
	flags += grantWords(r.c)
	if file != "" {
		flags += " " + quoteWord(file)
	}
	return fmt.Sprintf("nativesandbox workflow %s %s%s", verb, id, flags)
}

// quoteWord quotes text for a shell, if it needs that.
func quoteWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
