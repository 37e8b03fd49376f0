package servecmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/urfave/cli/v2"
)

func workflowScheduleCommand() *cli.Command {
	return &cli.Command{
		Name:  "schedule",
		Usage: "have servers start a workflow at the times of a cron line",
		Subcommands: []*cli.Command{
			{
				Name:      "add",
				Usage:     "add a schedule, or replace the one of its name",
				ArgsUsage: "WORKFLOW --cron LINE",
				Description: "Each time starts one invocation, among all servers of the store. Times that pass\n" +
					"with no server running start one between them. A line has five fields, or six with the\n" +
					"seconds first; @hourly, @daily and @every 90s work too.",
				Flags: append(inputFlags(),
					&cli.StringFlag{Name: "cron", Usage: "start it at the times of `LINE`, such as \"30 9 * * MON\""},
					&cli.StringFlag{Name: "timezone", Value: "UTC", Usage: "read the line in `ZONE`"},
					&cli.StringFlag{Name: "name", Usage: "call the schedule `NAME`", DefaultText: "the workflow's"},
					storeFlag(), flagset.JSON(),
				),
				Action: withStore(1, 1, addSchedule),
			},
			{
				Name:   "ls",
				Usage:  "list the schedules",
				Flags:  []cli.Flag{storeFlag(), flagset.JSON()},
				Action: withStore(0, 0, listSchedules),
			},
			{
				Name:      "rm",
				Usage:     "remove schedules, and leave the invocations that they started",
				ArgsUsage: "NAME...",
				Flags:     []cli.Flag{storeFlag()},
				Action:    withStore(1, math.MaxInt, removeSchedules),
			},
		},
	}
}

func addSchedule(c *cli.Context, store journal.Store) error {
	input, err := workflowInput(c)
	if err != nil {
		return err
	}
	schedule, err := workflow.SetSchedule(c.Context, store, workflow.Schedule{
		Name:     cmp.Or(c.String("name"), c.Args().First()),
		Workflow: c.Args().First(),
		Cron:     c.String("cron"),
		Timezone: c.String("timezone"),
		Input:    input,
	})
	if errors.Is(err, workflow.ErrBadSchedule) {
		return exit.AsUsage(err)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(schedule)
	}
	fmt.Println(schedule.Name)
	printer.Notef("a server of %s will next start it at %s", schedule.Workflow, localTime(schedule.NextAt))
	return nil
}

func listSchedules(c *cli.Context, store journal.Store) error {
	schedules, err := workflow.Schedules(c.Context, store)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(schedules)
	}
	var rows [][]string
	for _, s := range schedules {
		rows = append(rows, []string{s.Name, s.Workflow, s.Cron, s.Timezone, localTime(s.NextAt)})
	}
	return printer.Table(os.Stdout, []string{"NAME", "WORKFLOW", "CRON", "ZONE", "NEXT"}, rows)
}

func removeSchedules(c *cli.Context, store journal.Store) (err error) {
	for _, name := range c.Args().Slice() {
		err = errors.Join(err, workflow.RemoveSchedule(c.Context, store, name))
	}
	return err
}
