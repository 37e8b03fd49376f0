package deploy

import (
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// WorkflowGrant lets a function start, signal and query a workflow. With no function, it is for the PATHs.
func WorkflowGrant(function, workflow string) Grant {
	// Its name is no variable's, and is what a deleted function's grants are withheld by.
	return Grant{Function: function, Name: "workflow " + workflow, Workflow: workflow, PathsOnly: function == ""}
}

// splitWorkflows parts the workflows that a function is granted from the grants of variables.
func splitWorkflows(function string, offered []Grant) (workflows []string, variables []Grant) {
	for _, grant := range offered {
		if grant.Workflow != "" && (grant.Function == function || grant.Function == "") {
			workflows = append(workflows, grant.Workflow)
		}
	}
	return workflows, slices.DeleteFunc(slices.Clone(offered), func(grant Grant) bool { return grant.Workflow != "" })
}

// bindWorkflows gives a function its env.WORKFLOWS, if it is granted any.
func (reg *Registry) bindWorkflows(config *workerpool.Config, workflows []string) {
	if len(workflows) > 0 {
		config.Services["workflows"] = reg.options.Workflows.Service(workflows)
		config.RunnerOptions["hasWorkflows"] = true
	}
}
