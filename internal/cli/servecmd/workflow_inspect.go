package servecmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

// withStore is the action of a command that needs only the store, and least to most arguments.
func withStore(least, most int, action func(*cli.Context, journal.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := workflowArgs(c, least, most); err != nil {
			return err
		}
		store, err := openStore(c.Context, c)
		if err != nil {
			return err
		}
		defer store.Close()
		return withStoreHint(c, action(c, store))
	}
}

// storeAction is withStore for arguments that are invocation ids.
func storeAction(least, most int, action func(*cli.Context, journal.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		for _, id := range c.Args().Slice() {
			if _, err := invocationID(id); err != nil {
				return err
			}
		}
		return withStore(least, most, action)(c)
	}
}

func workflowListCommand() *cli.Command {
	return &cli.Command{
		Name:  "ls",
		Usage: "list invocations, oldest first",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "status", Usage: "list only those with `STATUS`, such as failed"},
			&cli.StringFlag{Name: "workflow", Usage: "list only those that servers run as `NAME`"},
			&cli.UintFlag{Name: "limit", Base: 10, Usage: "list a page of `N`", DefaultText: "all"},
			&cli.StringFlag{Name: "cursor", Usage: "start after `CURSOR`, which a page gives, or after that id"},
			storeFlag(), flagset.JSON(),
		},
		Action: withStore(0, 0, listInvocations),
	}
}

func listInvocations(c *cli.Context, store journal.Store) error {
	cursor := c.String("cursor")
	if last, err := store.Get(c.Context, cursor); err == nil {
		cursor = journal.CursorOf(last).String()
	}
	limit := int(min(c.Uint("limit"), math.MaxInt32))
	query, err := workflow.ParseQuery(c.String("status"), c.String("workflow"), cursor, limit)
	if err != nil {
		return exit.AsUsage(err)
	}
	records, next, err := workflow.Page(c.Context, store, query)
	if err != nil {
		return err
	}
	if next != "" {
		defer printer.Notef("there are more; add --cursor %s", next)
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
	record, err := workflow.Inspect(c.Context, store, c.Args().First())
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
	add("Code", fmt.Sprintf("%.12s", record.Code))
	add("Parent", record.Parent)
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
	add("Waiting for signals", strings.Join(record.Signals, ", "))
	add("Waiting for children", strings.Join(record.Children, ", "))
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
		Usage:     "delete invocations with their journals and sandboxes",
		ArgsUsage: "ID...",
		Flags:     []cli.Flag{storeFlag()},
		Action:    storeAction(1, math.MaxInt, removeInvocations),
	}
}

func removeInvocations(c *cli.Context, store journal.Store) error {
	manager, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	runner := &workflow.Runner{Sandboxes: manager}
	for _, id := range c.Args().Slice() {
		err = errors.Join(err, runner.Remove(c.Context, store, id, leasePatience))
	}
	return errors.Join(err, workflow.CollectCode(c.Context, store))
}
