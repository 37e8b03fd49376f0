package servecmd

import (
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/urfave/cli/v2"
)

func workflowTestCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "run test files, with sleeps skipped, and check that each replays",
		ArgsUsage: "[PATH...]",
		Description: "A PATH is a file, or a folder to search for *.test.ts and *_test.ts; " +
			"the default is this folder.\n" +
			"A test file is a workflow, which passes if it completes. It may also export its cases:\n\n" +
			"   export { default } from \"./main.ts\";\n" +
			"   export const tests = { approved: { input: { id: 7 }, " +
			"answers: [{ action: \"approved\" }], result: \"sent\" } };",
		Flags:  runnerFlags(storeFlag(), flagset.JSON()),
		Action: testWorkflows,
	}
}

func testWorkflows(c *cli.Context) error {
	paths := c.Args().Slice()
	if len(paths) == 0 {
		paths = []string{"."}
	}
	files, err := workflow.FindTests(paths)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		const problem = "no test files in %s; name them *.test.ts or *_test.ts, or give a file"
		return fmt.Errorf(problem, strings.Join(paths, ", "))
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	runner, _, err := newWorkflowRunner(c)
	if err != nil {
		return err
	}
	store, err := openStore(ctx, c)
	if err != nil {
		return err
	}
	defer store.Close()

	var summary struct {
		Passed int                   `json:"passed"`
		Failed int                   `json:"failed"`
		Tests  []workflow.TestResult `json:"tests"`
	}
	for _, file := range files {
		err := runner.Test(ctx, store, file, func(result workflow.TestResult) {
			if result.Passed {
				summary.Passed++
			} else {
				summary.Failed++
			}
			if c.Bool("json") {
				summary.Tests = append(summary.Tests, result)
			} else {
				printTestResult(result)
			}
		})
		if err != nil {
			return err
		}
	}
	if !c.Bool("json") {
		fmt.Printf("%d passed, %d failed\n", summary.Passed, summary.Failed)
	} else if err := printer.JSON(summary); err != nil {
		return err
	}
	if summary.Failed > 0 {
		return exit.Status(exit.Failure)
	}
	return nil
}

func printTestResult(result workflow.TestResult) {
	name := printer.Escape(strings.TrimSuffix(result.File+": "+result.Name, ": "))
	if result.Passed {
		fmt.Println("ok  ", name)
		if len(result.UnfinishedSteps) > 0 {
			fmt.Println("    ", workflow.UnfinishedNote(result.UnfinishedSteps))
		}
		return
	}
	fmt.Println("FAIL", name)
	for _, line := range append(result.Output, workflow.Line{Message: result.Problem}) {
		for text := range strings.SplitSeq(line.Message, "\n") {
			fmt.Println("    ", printer.Escape(text))
		}
	}
}
