// Package mcpserver gives an agent one sandbox, over the Model Context Protocol.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/internal/host/version"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const maxCalls = 16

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

type session struct {
	Config
	manager *sandbox.Manager
	server  *mcp.Server
	ended   context.Context
	calls   chan struct{} // one for each call that runs
}

// Serve runs one session on standard input and output, and then removes its throwaway sandbox.
func Serve(ctx context.Context, config Config) (err error) {
	s := &session{Config: config, ended: ctx, calls: make(chan struct{}, maxCalls)}
	if s.manager, err = sandbox.Open(sandbox.Options{Root: config.Root}); err != nil {
		return err
	}
	var sb *sandbox.Sandbox
	if config.Sandbox != "" {
		sb, err = s.manager.Get(ctx, config.Sandbox)
	} else if sb, err = s.manager.Temporary(ctx, config.Spec); err == nil {
		defer func() { err = errors.Join(err, sb.Remove(context.WithoutCancel(ctx))) }()
	}
	if err != nil {
		return err
	}
	s.Sandbox = sb.Name()
	limits := sb.Info().Limits
	s.server = mcp.NewServer(&mcp.Implementation{Name: "nativesandbox", Version: version.String()}, &mcp.ServerOptions{Instructions: instructions(limits)})
	s.addRunTools(limits.Network != sandbox.NetworkNone)
	s.addFileTools()
	if err := s.server.Run(ctx, stdioTransport()); ctx.Err() == nil {
		return err
	}
	return nil
}

func instructions(limits sandbox.Limits) string {
	network := "It can reach the network."
	if limits.Network == sandbox.NetworkNone {
		network = "It has no network, so nothing can be downloaded."
	}
	return fmt.Sprintf("These tools work in one Linux sandbox with %v of memory, %g CPUs and up to %d processes. %s "+
		"Files in %s last from call to call. Only the operator can change the limits.",
		units.Bytes(limits.MemoryBytes), limits.CPUs, limits.Pids, network, sandbox.Workspace)
}

// addTool hands each call the sandbox's current build, and ends the call with the session.
func addTool[In, Out any](s *session, tool *mcp.Tool, do func(context.Context, *sandbox.Sandbox, In) (Out, error)) {
	handle := func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		var out Out
		select {
		case s.calls <- struct{}{}:
			defer func() { <-s.calls }()
		default:
			return nil, out, fmt.Errorf("%d calls are running, which is the limit; wait for one to end", maxCalls)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ended, cancel)()
		defer reportProgress(ctx, request)()
		sb, err := s.manager.Get(ctx, s.Sandbox)
		if err == nil {
			out, err = do(ctx, sb, in)
		}
		return nil, out, err
	}
	mcp.AddTool(s.server, tool, handle)
}
