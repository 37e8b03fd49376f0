package servecmd

import (
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/workflowbinding"
	"github.com/urfave/cli/v2"
)

func workflowBindingFlags() []cli.Flag {
	const category = "Workflows:"
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name:     "allow-workflow",
			Category: category,
			Usage: "with `[FUNCTION=]WORKFLOW,…`, let that function, or else the PATHs, " +
				"start, signal and query those workflows",
		},
		&cli.StringFlag{
			Name:     "workflow-url",
			Category: category,
			Value:    "http://127.0.0.1:4100",
			Usage:    "find the workflow server at `URL`, with the key in $" + workflowKeyVariable,
		},
	}
}

func readWorkflowBinding(c *cli.Context, options *gateway.Options) (err error) {
	if !c.IsSet("allow-workflow") {
		return nil
	}
	key := strings.TrimSpace(os.Getenv(workflowKeyVariable))
	options.Workflows, err = workflowbinding.NewServer(c.String("workflow-url"), key)
	if err != nil {
		return exit.Usagef("--workflow-url: %w", err)
	}
	for _, text := range c.StringSlice("allow-workflow") {
		function, workflows := scopedList(text)
		if len(workflows) == 0 || function != "" && !manifest.ValidName(function) {
			return exit.Usagef("--allow-workflow takes [FUNCTION=]WORKFLOW,…, as in shop=order,refund")
		}
		for _, name := range workflows {
			options.Grants = append(options.Grants, deploy.WorkflowGrant(function, name))
		}
	}
	return nil
}
