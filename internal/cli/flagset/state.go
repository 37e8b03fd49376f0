package flagset

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// StateDir returns the checked state folder, creating it if need be.
func StateDir(c *cli.Context) (string, error) { return stateroot.Open(c.String("root")) }

// OpenManager opens the sandboxes of the state folder.
func OpenManager(c *cli.Context) (*sandbox.Manager, error) {
	return sandbox.Open(sandbox.Options{Root: c.String("root"), Progress: os.Stderr})
}

// RefuseArguments is for a command that takes only flags.
func RefuseArguments(c *cli.Context) error {
	if c.Args().Present() {
		const problem = "%s takes no argument, but got %q; see `%s --help`"
		return exit.Usagef(problem, c.Command.Name, c.Args().First(), c.Command.HelpName)
	}
	return nil
}
