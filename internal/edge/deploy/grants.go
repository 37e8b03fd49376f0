package deploy

import (
	"context"
	"maps"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// Grant lets a function have a variable, or use a workflow.
type Grant struct {
	Function    string // empty for every function
	Name, Value string
	// Secret, if set, has the value. The function gets its placeholder.
	Secret *egress.Secret
	// Workflow is set by WorkflowGrant.
	Workflow string
	// PathsOnly keeps it from all that the admin API deploys.
	PathsOnly bool
}

// granted is what one function gets.
type granted struct {
	env       map[string]string
	secrets   []egress.Secret
	workflows []string
	missing   []string // asked for by its manifest, but not granted
}

// grantsFor returns what the operator granted a function, and logs what it lacks.
func (reg *Registry) grantsFor(d *deployment, log *telemetry.Log) granted {
	offered := reg.options.Grants
	if d.source == nil {
		offered = reg.grantsForUpload(d.Name, log)
	}
	workflows, offered := splitWorkflows(d.Name, offered)
	// A secret is set for this function alone, so its manifest need not ask for it, and it beats any grant.
	isSecret := func(variable string) bool {
		_, ok := d.secrets[variable]
		return ok
	}
	offered = slices.DeleteFunc(slices.Clone(offered), func(grant Grant) bool { return isSecret(grant.Name) })
	result := chooseGrants(d.Name, d.Manifest, offered)
	result.workflows = workflows
	maps.Copy(result.env, d.secrets)
	result.missing = slices.DeleteFunc(result.missing, isSecret)
	if len(result.missing) > 0 {
		log.Warn("the manifest asks for variables that were not granted; give them with --env or `secrets set`",
			"names", result.missing)
	}
	return result
}

// grantsForUpload leaves out the grants that are for PATHs, and those of a deleted function of the same name.
func (reg *Registry) grantsForUpload(name string, log *telemetry.Log) (offered []Grant) {
	var revoked []string
	var place string
	var err error
	if len(reg.grantedByName(name)) > 0 {
		revoked, place, err = reg.store.Revoked(context.Background(), name)
	}
	if err != nil {
		log.Error("its own grants are withheld, because the list of revoked ones cannot be read", "error", err)
	}
	var withheld []string
	for _, grant := range reg.options.Grants {
		switch {
		case grant.PathsOnly:
		case grant.Function == name && (err != nil || slices.Contains(revoked, grant.Name)):
			withheld = append(withheld, grant.Name)
		default:
			offered = append(offered, grant)
		}
	}
	if len(withheld) > 0 && err == nil {
		const message = "the grants of a deleted function are withheld; " +
			"to give them to this one, remove the list of them and reload it"
		log.Warn(message, "names", withheld, "list", place)
	}
	return offered
}

// revokeGrants keeps the grants that name a function from the next one of that name.
// That is stored, because a gateway is mostly restarted with the flags that it had.
func (reg *Registry) revokeGrants(name string) error {
	variables := reg.grantedByName(name)
	if len(variables) == 0 {
		return nil
	}
	return reg.store.Revoke(context.Background(), name, variables)
}

// grantedByName returns the variables of the grants that name a function.
func (reg *Registry) grantedByName(name string) (variables []string) {
	for _, grant := range reg.options.Grants {
		if grant.Function == name {
			variables = append(variables, grant.Name)
		}
	}
	return variables
}

// chooseGrants picks a function's grants from those on offer. With a manifest, it gets only what that asks for.
func chooseGrants(name string, m *manifest.Manifest, grants []Grant) granted {
	asked, takesAll := m.Variables()
	chosen := map[string]Grant{}
	for _, grant := range grants {
		applies := grant.Function == name || grant.Function == "" && chosen[grant.Name].Function == ""
		if applies && (takesAll || slices.Contains(asked, grant.Name)) {
			chosen[grant.Name] = grant
		}
	}
	result := granted{env: map[string]string{}}
	for variable, grant := range chosen {
		if grant.Secret == nil {
			result.env[variable] = grant.Value
			continue
		}
		result.env[variable] = grant.Secret.Placeholder
		result.secrets = append(result.secrets, *grant.Secret)
	}
	for _, variable := range asked {
		if _, ok := chosen[variable]; !ok {
			result.missing = append(result.missing, variable)
		}
	}
	return result
}
