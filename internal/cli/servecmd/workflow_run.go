package servecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/uuid"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

// carryOnFlags returns a command's own flags, and those of every command that may run an invocation.
func carryOnFlags(own ...cli.Flag) []cli.Flag {
	children := &cli.StringFlag{
		Name:        "workflows",
		TakesFile:   true,
		Usage:       "find the child workflow NAME at `DIR`/NAME/main.ts",
		DefaultText: "the workflow's folder, then the one above it",
	}
	return runnerFlags(append(own, children, storeFlag(), flagset.JSON())...)
}

// inputFlags are read by workflowInput.
func inputFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "input", Usage: "give the workflow this `JSON`"},
		&cli.StringFlag{
			Name:      "input-file",
			TakesFile: true,
			Usage:     "read the input from `FILE`, or from stdin if it is -",
		},
	}
}

func workflowRunCommand() *cli.Command {
	id := &cli.StringFlag{
		Name:        "invocation-id",
		Aliases:     []string{"i"},
		Usage:       "name the invocation `ID`",
		DefaultText: "a random UUID",
	}
	return &cli.Command{
		Name:      "run",
		Usage:     "start an invocation, or carry on with a known one",
		ArgsUsage: "FILE",
		Description: "Runs a workflow until it ends, or waits for a human or a signal. With the id of an earlier\n" +
			"invocation, it replays that one's journal and carries on from where it stopped: with no FILE\n" +
			"on the code that it is pinned to, and with one on that code, to which it then moves.",
		Flags:  carryOnFlags(append([]cli.Flag{id}, inputFlags()...)...),
		Action: runWorkflow,
	}
}

func workflowResumeCommand() *cli.Command {
	return &cli.Command{
		Name:        "resume",
		Usage:       "answer a human wait, and carry on with its invocation",
		ArgsUsage:   "ID --action ACTION [FILE]",
		Description: "With no FILE, the invocation keeps the code that it is pinned to.",
		Flags: carryOnFlags(
			&cli.StringFlag{Name: "action", Usage: "answer with `ACTION`, such as approved"},
			&cli.StringFlag{Name: "payload", Usage: "add this `JSON` to the answer"},
			&cli.StringFlag{Name: "comment", Usage: "add `TEXT` to the answer"},
			&cli.StringFlag{Name: "resolved-by", Usage: "say that `NAME` answered"},
			&cli.StringFlag{Name: "task", Usage: "answer the wait of this `ID`, name or title, even a later one"},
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

func runWorkflow(c *cli.Context) (err error) {
	id := uuid.NewString()
	leastArgs := 1
	if c.IsSet("invocation-id") { // an empty one is a script's unset variable, not a wish for a new invocation
		leastArgs = 0
		id, err = invocationID(c.String("invocation-id"))
	}
	if err := cmp.Or(workflowArgs(c, leastArgs, 1), err); err != nil {
		return err
	}
	input, err := workflowInput(c)
	if err != nil {
		return err
	}
	return withRun(c, id, func(ctx context.Context, run *workflowRun) error {
		fmt.Fprintln(os.Stderr, "invocation:", id)
		run.file = c.Args().First()
		code, err := run.createIfNew(ctx, input)
		if err != nil {
			return err
		}
		claim, err := workflow.ClaimInvocation(ctx, run.store, id, leasePatience)
		if err != nil {
			return err
		}
		defer claim.Release()
		if err := claim.SetInput(input); err != nil {
			return err
		}
		if run.file == "" {
			code, err = run.codeOf(ctx, claim.Record)
		}
		if err != nil {
			return err
		}
		return run.carryOn(ctx, claim, code, "")
	})
}

// createIfNew returns the code of the command's FILE. With none, it does nothing.
func (r *workflowRun) createIfNew(ctx context.Context, input json.RawMessage) (workflow.Code, error) {
	if r.file == "" {
		return workflow.Code{}, nil
	}
	code, err := r.codeOf(ctx, journal.Invocation{})
	if err != nil {
		return code, err
	}
	record := workflow.NewInvocation(r.id, code.File, input)
	record.Code = code.Hash
	if err := r.store.Create(ctx, record); !errors.Is(err, journal.ErrExists) {
		return code, err
	}
	return code, nil
}

func resumeWorkflow(c *cli.Context) error {
	if err := workflowArgs(c, 1, 2); err != nil {
		return err
	}
	answer, err := answerFrom(c)
	if err != nil {
		return err
	}
	return withRunOf(c, func(ctx context.Context, run *workflowRun) error {
		fmt.Fprintln(os.Stderr, "invocation:", run.id)
		run.file = c.Args().Get(1)
		err := run.resume(ctx, answer)
		if errors.Is(err, workflow.ErrWhichWait) {
			return exit.Usagef("%v with --task", err)
		}
		return err
	})
}

func (r *workflowRun) resume(ctx context.Context, answer journal.Answer) error {
	claim, err := workflow.ClaimInvocation(ctx, r.store, r.id, leasePatience)
	if errors.Is(err, journal.ErrBusy) && r.file == "" {
		return r.postAnswer(ctx, answer, "the process that is running the invocation will take the answer")
	}
	if err != nil {
		return err
	}
	defer claim.Release()
	task, err := claim.Answer(ctx, r.c.String("task"), answer)
	status := claim.Record.Status
	switch {
	case errors.Is(err, workflow.ErrNotWaiting) && r.c.IsSet("task"):
		return r.postAnswer(ctx, answer, "the answer is kept until the invocation comes to that wait")
	case errors.Is(err, workflow.ErrNotWaiting) && (!status.Ended() || status == journal.StatusFailed):
		return fmt.Errorf("%w; carry on with: %s", err, r.command(r.id, "run -i", "", r.file))
	case err != nil:
		return err
	}
	code, err := r.codeOf(ctx, claim.Record)
	if err != nil {
		return err
	}
	return r.carryOn(ctx, claim, code, task)
}

func (r *workflowRun) postAnswer(ctx context.Context, answer journal.Answer, next string) error {
	if err := workflow.PostAnswer(ctx, r.store, r.id, r.c.String("task"), answer); err != nil {
		return err
	}
	return r.reportSent(ctx, next)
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
