package servecmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

// storeAction is the action of a command that needs only the store, and least to most invocation ids.
func storeAction(least, most int, action func(*cli.Context, journal.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := workflowArgs(c, least, most); err != nil {
			return err
		}
		for _, id := range c.Args().Slice() {
			if _, err := invocationID(id); err != nil {
				return err
			}
		}
		store, err := openStore(c.Context, c)
		if err != nil {
			return err
		}
		defer store.Close()
		return withStoreHint(c, action(c, store))
	}
}

func workflowListCommand() *cli.Command {
	return &cli.Command{
		Name:   "ls",
		Usage:  "list invocations, oldest first",
		Flags:  []cli.Flag{storeFlag(), flagset.JSON()},
		Action: storeAction(0, 0, listInvocations),
	}
}

func listInvocations(c *cli.Context, store journal.Store) error {
	records, err := store.List(c.Context, journal.Query{})
	if err != nil {
		return err
	}
	summaries := []workflow.Summary{}
	var rows [][]string
	for _, record := range records {
		summaries = append(summaries, workflow.Summarize(record))
		name := cmp.Or(record.Workflow, record.File)
		rows = append(rows, []string{record.ID, string(record.Status), localTime(record.StartedAt), name})
	}
	if c.Bool("json") {
		return printer.JSON(summaries)
	}
	return printer.Table(os.Stdout, []string{"ID", "STATUS", "STARTED", "WORKFLOW"}, rows)
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func workflowShowCommand() *cli.Command {
	return &cli.Command{
		Name:      "show",
		Usage:     "show an invocation, and its journal as a timeline",
		ArgsUsage: "ID",
		Flags:     []cli.Flag{storeFlag(), flagset.JSON()},
		Action:    storeAction(1, 1, showInvocation),
	}
}

func showInvocation(c *cli.Context, store journal.Store) error {
	record, err := store.Get(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	entries, err := store.Entries(c.Context, record.ID)
	if err != nil {
		return err
	}
	input := record.Input
	if input == nil {
		input = record.GivenInput
	}
	if c.Bool("json") {
		return printer.JSON(struct {
			workflow.Summary
			Input   any             `json:"input"`
			Journal []journal.Entry `json:"journal"`
		}{workflow.Summarize(record), input, append([]journal.Entry{}, entries...)})
	}

	var facts [][]string
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, []string{name + ":", fmt.Sprintf("%.1000s", value)})
		}
	}
	add("Invocation", record.ID)
	add("Workflow", cmp.Or(record.Workflow, record.File))
	add("Status", string(record.Status))
	add("Started", localTime(record.StartedAt))
	add("Input", string(input))
	add("Result", string(record.Result))
	add("Unfinished steps", strings.Join(record.UnfinishedSteps, ", "))
	if record.Error != nil {
		add("Error", record.Error.Message)
	}
	for _, wait := range workflow.OpenWaits(record.State) {
		add("Waiting for", wait.TaskID+" "+string(wait.Request))
	}
	add("Wakes", localTime(record.WakeAt))
	if err := printer.Table(os.Stdout, nil, facts); err != nil {
		return err
	}
	fmt.Println()
	return printTimeline(record.StartedAt, entries)
}

func printTimeline(startedAt time.Time, entries []journal.Entry) error {
	rows := make([][]string, len(entries))
	for i, entry := range entries {
		event, detail := workflow.Narrate(entries, i)
		at := "+" + time.UnixMilli(entry.At).Sub(startedAt).String()
		if entry.Within != 0 { // it has the time of its step's commit, not its own
			at = ""
			event = "  " + event
		}
		rows[i] = []string{strconv.Itoa(i + 1), at, event, detail}
	}
	out := bufio.NewWriter(os.Stdout) // a table is written a cell at a time
	return errors.Join(printer.Table(out, []string{"#", "TIME", "EVENT", "DETAIL"}, rows), out.Flush())
}

func workflowRemoveCommand() *cli.Command {
	return &cli.Command{
		Name:      "rm",
		Usage:     "delete invocations with their journals",
		ArgsUsage: "ID...",
		Flags:     []cli.Flag{storeFlag()},
		Action: storeAction(1, math.MaxInt, func(c *cli.Context, store journal.Store) (err error) {
			for _, id := range c.Args().Slice() {
				err = errors.Join(err, removeInvocation(c.Context, store, id))
			}
			return err
		}),
	}
}

func removeInvocation(ctx context.Context, store journal.Store, id string) error {
	lease, err := workflow.Lease(ctx, store, id, leasePatience)
	if err != nil {
		return err
	}
	defer lease.Release()
	return lease.Delete(ctx)
}
