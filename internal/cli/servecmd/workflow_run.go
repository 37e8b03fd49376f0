package servecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

// waitGrace is how long a run that awaits a human stays for its sleeps.
const waitGrace = 5 * time.Second

func workflowRunCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "start an invocation, or carry on with a known one",
		ArgsUsage: "FILE",
		Description: "Runs a workflow until it completes, fails or waits for a human. With the id of an earlier\n" +
			"invocation, it replays that one's journal and carries on from where it stopped.",
		Flags: runnerFlags(
			&cli.StringFlag{
				Name:        "invocation-id",
				Aliases:     []string{"i"},
				Usage:       "name the invocation `ID`",
				DefaultText: "a random UUID",
			},
			&cli.StringFlag{Name: "input", Usage: "give the workflow this `JSON`"},
			&cli.StringFlag{
				Name:      "input-file",
				TakesFile: true,
				Usage:     "read the input from `FILE`, or from stdin if it is -",
			},
			storeFlag(), flagset.JSON(),
		),
		Action: runWorkflow,
	}
}

func workflowResumeCommand() *cli.Command {
	return &cli.Command{
		Name:        "resume",
		Usage:       "answer a human wait, and carry on with its invocation",
		ArgsUsage:   "ID --action ACTION [FILE]",
		Description: "FILE defaults to the file that the invocation began with.",
		Flags: runnerFlags(
			&cli.StringFlag{Name: "action", Usage: "answer with `ACTION`, such as approved"},
			&cli.StringFlag{Name: "payload", Usage: "add this `JSON` to the answer"},
			&cli.StringFlag{Name: "comment", Usage: "add `TEXT` to the answer"},
			&cli.StringFlag{Name: "resolved-by", Usage: "say that `NAME` answered"},
			&cli.StringFlag{Name: "task", Usage: "answer the task `ID`, where several are open"},
			storeFlag(), flagset.JSON(),
		),
		Action: resumeWorkflow,
	}
}

func jsonFromFlag(name string, text []byte) (json.RawMessage, error) {
	value, err := workflow.ParseJSON(text)
	if err != nil {
		return nil, exit.Usagef("--%s %v", name, err)
	}
	return value, nil
}

// workflowInput returns nil if the command line gives no input.
func workflowInput(c *cli.Context) (json.RawMessage, error) {
	switch {
	case c.IsSet("input") && c.IsSet("input-file"):
		return nil, exit.Usagef("give --input or --input-file, not both")
	case c.IsSet("input"):
		return jsonFromFlag("input", []byte(c.String("input")))
	case !c.IsSet("input-file"):
		return nil, nil
	}
	file := os.Stdin
	if name := c.String("input-file"); name != "-" {
		var err error
		file, err = os.Open(name)
		if err != nil {
			return nil, exit.Usagef("--input-file: %v", err)
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, workflow.MaxInputBytes+1))
	if err != nil {
		return nil, exit.Usagef("--input-file: %v", err)
	}
	return jsonFromFlag("input-file", text)
}

func runWorkflow(c *cli.Context) error {
	if err := workflowArgs(c, 1, 1); err != nil {
		return err
	}
	input, err := workflowInput(c)
	if err != nil {
		return err
	}
	file, err := filepath.Abs(c.Args().First())
	if err != nil {
		return err
	}
	record := workflow.NewInvocation("", file, input)
	if c.IsSet("invocation-id") { // an empty one is a script's unset variable, not a wish for a new invocation
		record.ID, err = invocationID(c.String("invocation-id"))
		if err != nil {
			return err
		}
	}
	return withRun(c, record.ID, func(ctx context.Context, run *workflowRun) error {
		source, err := run.bundle(c.Args().First())
		if err != nil {
			return err
		}
		err = run.store.Create(ctx, record)
		if err != nil && !errors.Is(err, journal.ErrExists) {
			return err
		}
		claim, err := workflow.ClaimInvocation(ctx, run.store, record.ID, leasePatience)
		if err != nil {
			return err
		}
		defer claim.Release()
		if err := claim.SetInput(input); err != nil {
			return err
		}
		return run.carryOn(ctx, claim, source, "")
	})
}

func resumeWorkflow(c *cli.Context) error {
	if err := workflowArgs(c, 1, 2); err != nil {
		return err
	}
	id, err := invocationID(c.Args().First())
	if err != nil {
		return err
	}
	answer, err := answerFrom(c)
	if err != nil {
		return err
	}
	return withRun(c, id, func(ctx context.Context, run *workflowRun) error {
		claim, err := workflow.ClaimInvocation(ctx, run.store, id, leasePatience)
		if err != nil {
			return err
		}
		defer claim.Release()
		run.file = cmp.Or(c.Args().Get(1), claim.Record.File)
		task, err := claim.Answer(ctx, c.String("task"), answer)
		unfinished := claim.Record.Status != journal.StatusCompleted
		switch {
		case errors.Is(err, workflow.ErrWhichWait):
			return exit.Usagef("%v with --task", err)
		case errors.Is(err, workflow.ErrNotWaiting) && !c.IsSet("task") && unfinished:
			return fmt.Errorf("%w; carry on with: %s", err, run.command("run -i", ""))
		case err != nil:
			return err
		}
		source, err := run.bundle(run.file)
		if err != nil {
			return err
		}
		return run.carryOn(ctx, claim, source, task)
	})
}

func answerFrom(c *cli.Context) (answer journal.Answer, err error) {
	answer.Action = c.String("action")
	if answer.Action == "" {
		return answer, exit.Usagef("give the answer with --action, such as --action approved")
	}
	optional := func(name string) *string {
		if !c.IsSet(name) {
			return nil
		}
		return new(c.String(name))
	}
	answer.Comment = optional("comment")
	answer.ResolvedBy = optional("resolved-by")
	if c.IsSet("payload") {
		answer.Payload, err = jsonFromFlag("payload", []byte(c.String("payload")))
	}
	return answer, err
}

// workflowRun is what `run` and `resume` share.
type workflowRun struct {
	c          *cli.Context
	id, file   string
	runner     *workflow.Runner
	store      journal.Store
	transcript workflow.Transcript
}

func withRun(c *cli.Context, id string, action func(context.Context, *workflowRun) error) (err error) {
	ctx, stop := exit.SignalContext(c)
	defer stop()
	run := &workflowRun{c: c, id: id}
	run.runner, err = newWorkflowRunner(c)
	if err != nil {
		return err
	}
	run.store, err = openStore(ctx, c)
	if err != nil {
		return err
	}
	defer run.store.Close()
	fmt.Fprintln(os.Stderr, "invocation:", id)
	err = action(ctx, run)
	if err != nil && ctx.Err() != nil && !errors.As(err, new(exit.Status)) {
		return fmt.Errorf("interrupted; carry on with: %s", run.command("run -i", ""))
	}
	return withStoreHint(c, err)
}

func (r *workflowRun) bundle(file string) (jshost.Source, error) {
	r.file = file
	source, err := r.runner.Bundle(file)
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		err = r.report(journal.State{Status: journal.StatusFailed, Error: failure})
	}
	return source, err
}

// carryOn runs the invocation. answered is the task that it has just been given an answer to, if any.
func (r *workflowRun) carryOn(ctx context.Context, claim *workflow.Claim, source jshost.Source, answered string) error {
	options := workflow.Options{OnOutput: printWorkflowLine, WaitGrace: waitGrace}
	if r.c.Bool("json") {
		options.OnOutput = r.transcript.Add
	}
	outcome, err := r.runner.Run(ctx, claim, source, options)
	if err != nil {
		return err
	}
	if answered != "" && outcome.Status == journal.StatusCompleted && !slices.Contains(outcome.Resolved, answered) {
		printer.Notef("the answer came too late: the workflow completed without it")
	}
	return r.report(outcome.State)
}

func printWorkflowLine(line workflow.Line) {
	out := os.Stdout
	if line.Level == "warn" || line.Level == "error" {
		out = os.Stderr
	}
	fmt.Fprintln(printer.ForHostileOutput(out), line.Message)
}

func (r *workflowRun) report(state journal.State) error {
	report := workflow.NewReport(r.id, state)
	if r.c.Bool("json") {
		withOutput := struct {
			workflow.Report
			Output []workflow.Line `json:"output"`
		}{report, r.transcript.Lines()}
		if err := printer.JSON(withOutput); err != nil {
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
	for _, wait := range report.PendingHumanWaits {
		flags := " --action <action>"
		if len(report.PendingHumanWaits) > 1 {
			flags += " --task " + quoteWord(wait.TaskID)
		}
		task := printer.Escape(wait.TaskID)
		fmt.Fprintf(os.Stderr, "suspended: waiting for human task %s (wait #%d)\n", task, wait.Ordinal)
		fmt.Fprintln(os.Stderr, "resume with:", printer.Escape(r.command("resume", flags)))
	}
	if !state.WakeAt.IsZero() {
		const note = "a sleep ends at %s; from then, carry on with: %s\n"
		fmt.Fprintf(os.Stderr, note, state.WakeAt.Format(time.RFC3339), printer.Escape(r.command("run -i", "")))
	}
	return nil
}

// command returns a command line for this invocation, with the flags that find it again.
func (r *workflowRun) command(verb, flags string) string {
	for _, name := range []string{"store", "source-root", "root"} {
		value := r.c.String(name)
		fromVariable := name == "root" && value == os.Getenv(stateroot.Variable)
		if r.c.IsSet(name) && !fromVariable {
			flags += " --" + name + " " + quoteWord(value)
		}
	}
	return fmt.Sprintf("nativesandbox workflow %s %s%s %s", verb, r.id, flags, quoteWord(r.file))
}

// quoteWord quotes text for a shell, if it needs that.
func quoteWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
