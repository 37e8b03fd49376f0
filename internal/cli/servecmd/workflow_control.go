package servecmd

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

const whoActs = "A server or a command that is running the invocation acts on it. With neither, this command\n" +
	"carries the invocation on, and so takes the grants that it needs."

func workflowSignalCommand() *cli.Command {
	return &cli.Command{
		Name:        "signal",
		Usage:       "send an invocation an event, which is kept until its waitFor takes it",
		ArgsUsage:   "ID NAME",
		Description: whoActs,
		Flags: carryOnFlags(
			&cli.StringFlag{Name: "payload", Usage: "send this `JSON`", DefaultText: "{}"},
		),
		Action: signalWorkflow,
	}
}

func workflowCancelCommand() *cli.Command {
	return &cli.Command{
		Name:        "cancel",
		Usage:       "end an invocation, once its finally blocks have run their steps",
		ArgsUsage:   "ID",
		Description: whoActs,
		Flags:       carryOnFlags(flagset.Switch("force", "run no more of its code")),
		Action:      cancelWorkflow,
	}
}

func signalWorkflow(c *cli.Context) (err error) {
	if err := workflowArgs(c, 2, 2); err != nil {
		return err
	}
	var payload json.RawMessage
	if c.IsSet("payload") {
		payload, err = jsonFromFlag("payload", []byte(c.String("payload")))
		if err != nil {
			return err
		}
	}
	name := c.Args().Get(1)
	return withRunOf(c, func(ctx context.Context, run *workflowRun) error {
		err := workflow.Signal(ctx, run.store, run.id, name, payload)
		if errors.Is(err, workflow.ErrBadName) {
			return exit.AsUsage(err)
		}
		if err != nil {
			return err
		}
		return run.followUp(ctx, func(record journal.Invocation) bool { return slices.Contains(record.Signals, name) })
	})
}

func cancelWorkflow(c *cli.Context) error {
	if err := workflowArgs(c, 1, 1); err != nil {
		return err
	}
	return withRunOf(c, func(ctx context.Context, run *workflowRun) error {
		if err := workflow.Cancel(ctx, run.store, run.id, c.Bool("force")); err != nil {
			return err
		}
		return run.followUp(ctx, func(journal.Invocation) bool { return true })
	})
}

// followUp carries on with an invocation that has been sent a message, if that wakes it and nobody else will.
func (r *workflowRun) followUp(ctx context.Context, wakes func(journal.Invocation) bool) error {
	claim, err := workflow.ClaimInvocation(ctx, r.store, r.id, handOverPatience)
	if errors.Is(err, journal.ErrBusy) {
		return r.reportSent(ctx, "")
	}
	if err != nil {
		return err
	}
	defer claim.Release()
	record := claim.Record
	runsNoCode := r.c.Bool("force")
	switch {
	case record.Status.Ended() || !wakes(record):
		return r.reportSent(ctx, "")
	case runsNoCode:
		return r.carryOn(ctx, claim, workflow.Code{}, "")
	case record.Workflow != "":
		return r.reportSent(ctx, "a server will act on it")
	}
	code, err := r.codeOf(ctx, record)
	if err != nil {
		return err
	}
	err = r.carryOn(ctx, claim, code, "")
	if errors.Is(err, workflow.ErrNeedsGrant) {
		return r.reportSent(ctx, err.Error())
	}
	return err
}

// reportSent says that a message is stored, and where its invocation stands.
func (r *workflowRun) reportSent(ctx context.Context, next string) error {
	if next != "" {
		printer.Notef("sent; %s", next)
	}
	if !r.c.Bool("json") {
		return nil
	}
	record, err := workflow.Inspect(ctx, r.store, r.id)
	if err != nil {
		return err
	}
	return r.printJSON(record.State)
}
