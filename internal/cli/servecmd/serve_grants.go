package servecmd

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/urfave/cli/v2"
)

// readGrants reads --env, --bind-secret and --allow-workflow.
// A bound secret is for the PATHs, unless an --env says whom it is for.
func readGrants(c *cli.Context, options *gateway.Options) error {
	secrets, err := flagset.ReadSecrets(c)
	if err != nil {
		return err
	}
	for _, text := range c.StringSlice("env") {
		grant, err := readGrant(text, secrets)
		if err != nil {
			return err
		}
		options.Grants = append(options.Grants, grant)
	}
	for _, secret := range secrets {
		if slices.ContainsFunc(options.Grants, func(g deploy.Grant) bool { return g.Name == secret.Name }) {
			continue
		}
		options.Grants = append(options.Grants, deploy.Grant{Name: secret.Name, Secret: &secret, PathsOnly: true})
		if c.NArg() == 0 {
			options.Log.Warn("no function gets this secret; grant it with --env FUNCTION:NAME", "name", secret.Name)
		}
	}
	return readWorkflowBinding(c, options)
}

// readGrant reads one --env. With no value, it grants the secret of that name, or else this process's variable.
func readGrant(text string, secrets []egress.Secret) (deploy.Grant, error) {
	grant, hasValue, err := parseGrant(text)
	if err != nil || hasValue {
		return grant, err
	}
	for i := range secrets {
		if secrets[i].Name == grant.Name {
			grant.Secret = &secrets[i]
			return grant, nil
		}
	}
	grant.Value, hasValue = os.LookupEnv(grant.Name)
	if !hasValue {
		const problem = "--env: the variable %s is not set; set it, or give its value as %[1]s=VALUE"
		return grant, exit.Usagef(problem, grant.Name)
	}
	return grant, nil
}

func parseGrant(text string) (grant deploy.Grant, hasValue bool, err error) {
	grant.Name, grant.Value, hasValue = strings.Cut(text, "=")
	function, name, scoped := strings.Cut(grant.Name, ":")
	if scoped {
		grant.Function = function
		grant.Name = name
	}
	validName, _ := regexp.MatchString(`^[A-Za-z_][A-Za-z0-9_]*$`, grant.Name)
	if !validName || (scoped && !manifest.ValidName(function)) {
		return grant, false, exit.Usagef("--env takes [FUNCTION:]NAME[=VALUE], as in REGION=eu or shop:DATABASE_URL")
	}
	return grant, hasValue, nil
}
