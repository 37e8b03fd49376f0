package servecmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/adminclient"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/urfave/cli/v2"
)

func gatewayDir(root string) string { return filepath.Join(root, "gateway") }

// adminFlags returns a command's own flags, and those that findGateway reads.
func adminFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{
			Name:        "admin",
			EnvVars:     flagset.EdgeVariable("admin-url"),
			Usage:       "call the admin API at `URL`",
			DefaultText: "that of the gateway which runs with this state folder",
		},
		&cli.StringFlag{
			Name:        "api-key",
			EnvVars:     flagset.EdgeVariable("api-key"),
			Usage:       "send this `KEY`; the variable keeps it out of the list of processes",
			DefaultText: "found on the gateway's host",
		},
		flagset.JSON(),
	)
}

// findGateway makes no state folder, so that it also works for a user who has none.
func findGateway(c *cli.Context) (client *adminclient.Client, err error) {
	root := c.String("root")
	key := strings.TrimSpace(c.String("api-key"))
	if root == "" {
		root, err = stateroot.Default()
	}
	if err != nil && key == "" {
		return nil, err
	}
	client, err = adminclient.Find(gatewayDir(root), strings.TrimSpace(c.String("admin")), key)
	if errors.Is(err, adminclient.ErrBadURL) {
		return nil, exit.AsUsage(err)
	}
	if err == nil && client.InTheClear() {
		printer.Notef("the key travels to %s in the clear; give the admin API TLS, and use https://", client.URL.Host)
	}
	return client, err
}

// onFunction makes the action of a command whose first argument names a function, and which takes up to some more.
func onFunction(more int, act func(c *cli.Context, client *adminclient.Client, name string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		name := c.Args().First()
		// The arguments are not repeated, because one may be a secret's value.
		if !manifest.ValidName(name) || c.NArg()-1 > more {
			const problem = "write it as `%s %s`; a function's name has only a-z, 0-9 and -"
			return exit.Usagef(problem, c.Command.HelpName, c.Command.ArgsUsage)
		}
		client, err := findGateway(c)
		if err != nil {
			return err
		}
		return explainMissing(act(c, client, name), name)
	}
}

func isMissing(err error) bool {
	refusal, ok := errors.AsType[*adminclient.Error](err)
	return ok && refusal.Text == deploy.ErrNotFound.Error()
}

func explainMissing(err error, name string) error {
	if isMissing(err) {
		return fmt.Errorf("there is no function '%s'; see `nativesandbox functions ls`", name)
	}
	return err
}

// report prints a result as JSON if that is asked for, and otherwise a line of text.
func report(c *cli.Context, result any, format string, args ...any) error {
	if c.Bool("json") {
		return printer.JSON(result)
	}
	_, err := fmt.Printf(format+"\n", args...)
	return err
}
