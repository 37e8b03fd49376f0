// Package mcpconfig is what `nativesandbox mcp` hands to its helper. The server is a
// program of its own because the MCP library's init would slow every other command.
package mcpconfig

import (
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	// Helper is the server's program.
	Helper = "nativesandbox-mcp"
	// Variable holds a Config as JSON. An argument would show its secrets in `ps`.
	Variable = "NATIVESANDBOX_MCP_CONFIG"
)

// Config is the operator's choice. No tool call changes it.
type Config struct {
	Root string
	// Sandbox names an existing sandbox. If it is empty, Spec describes a throwaway one.
	Sandbox string
	Spec    sandbox.Spec
	// Script holds the limits on JavaScript.
	Script sandbox.Script
	// Timeout is the longest that a command may run.
	Timeout time.Duration
	// MaxOutput bounds each stream, file part and listing, in bytes.
	MaxOutput int
}
