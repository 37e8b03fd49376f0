// Package servecmd holds the commands that only nativesandbox-full links, because their libraries would slow
// the start of every other command: the servers, bundles, workflows, the pull helper and shell completion.
package servecmd

import (
	basecli "github.com/nativesandbox/nativesandbox/internal/cli"
)

// NewApp returns every command.
func NewApp() *basecli.App {
	app := basecli.NewApp()
	app.Add(serveCommand(), apiCommand(), routerCommand(), bundleCommand(), workflowCommand(), mcpCommand())
	app.Add(deployCommand(), functionsCommand(), secretsCommand())
	app.Add(completeCommand(app), mcpSessionCommand(), pullHelperCommand()) // hidden, since only programs call them
	return app
}
