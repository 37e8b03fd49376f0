package servecmd

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api/mcpserver"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/urfave/cli/v2"
)

const mcpSessionName = "mcp-session"

// mcpConfigVariable holds a session's settings as JSON.
const mcpConfigVariable = "NATIVESANDBOX_MCP_CONFIG"

// restartWithoutFlags makes this process mcp-session, and returns only if it fails. Every user can read
// a command line in `ps`, and a session would show the secrets of --env there for hours.
func restartWithoutFlags(config mcpserver.Config) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.Setenv(mcpConfigVariable, string(encoded)); err != nil {
		return err
	}
	err = syscall.Exec(self, []string{self, mcpSessionName}, os.Environ())
	return fmt.Errorf("start %s: %w", self, err)
}

func mcpSessionCommand() *cli.Command {
	return &cli.Command{
		Name:   mcpSessionName,
		Usage:  "go on with `nativesandbox mcp`, whose settings are in a variable",
		Hidden: true,
		Action: runMCPSession,
	}
}

func runMCPSession(c *cli.Context) error {
	var config mcpserver.Config
	if err := json.Unmarshal([]byte(os.Getenv(mcpConfigVariable)), &config); err != nil {
		return exit.Usagef("%s has no settings (%w); run `nativesandbox mcp`", mcpSessionName, err)
	}
	if err := os.Unsetenv(mcpConfigVariable); err != nil {
		return err
	}
	return serveMCP(c.Context, config)
}
