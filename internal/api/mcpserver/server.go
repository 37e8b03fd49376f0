// Package mcpserver gives an agent one sandbox, over the Model Context Protocol.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/internal/api"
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
	service *api.Service
	agent   api.Principal
	target  api.Target
	server  *mcp.Server
	ended   context.Context
	calls   chan struct{} // one for each call that runs

	snapshots snapshots
}

// Serve runs one session on standard input and output, and then removes its throwaway sandbox.
func Serve(ctx context.Context, config Config) (err error) {
	service, err := api.Open(sandbox.Options{Root: config.Root, Pool: api.DefaultPool})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	if config.Sandbox != "" {
		return serveSandbox(ctx, service, config, config.Sandbox)
	}
	throwaway, err := service.Temporary(ctx, api.Operator(), config.Spec)
	if err != nil {
		return err
	}
	err = serveSandbox(ctx, service, config, throwaway.Name)
	current := api.Named(throwaway.Name) // a restore makes another build
	return errors.Join(err, service.Remove(context.WithoutCancel(ctx), api.Operator(), current))
}

func serveSandbox(ctx context.Context, service *api.Service, config Config, name string) error {
	info, err := service.Inspect(ctx, api.Operator(), api.Named(name), api.NoValues)
	if err != nil {
		return err
	}
	implementation := &mcp.Implementation{Name: "nativesandbox", Version: version.String()}
	s := &session{
		Config:  config,
		service: service,
		agent:   api.Guest(name, api.Ceilings{CommandTime: config.Timeout, Script: config.Script}),
		target:  api.Named(name),
		server:  mcp.NewServer(implementation, &mcp.ServerOptions{Instructions: instructions(info)}),
		ended:   ctx,
		calls:   make(chan struct{}, maxCalls),
	}
	if err := s.addRunTools(info.Limits.Network != sandbox.NetworkNone); err != nil {
		return err
	}
	s.addProcessTools(info.Limits.Network != sandbox.NetworkNone)
	s.addCodeTool(info.Limits.Network != sandbox.NetworkNone)
	s.addFileTools()
	if info.Limits.DiskBytes == 0 {
		s.addSnapshotTools()
	}
	err = s.server.Run(ctx, stdioTransport())
	if ctx.Err() != nil {
		err = nil // a signal is an ordinary way to end a session
	}
	return errors.Join(err, s.snapshots.close())
}

func instructions(info sandbox.Info) string {
	limits := info.Limits
	return fmt.Sprintf("These tools work in one Linux sandbox with %v of memory, %g CPUs and up to %d processes. %s "+
		"Files in %s last from call to call. Only the operator can change the limits.",
		units.Bytes(limits.MemoryBytes), limits.CPUs, limits.Pids, describeNetwork(info), sandbox.Workspace)
}

// withContent is an output that a model may be shown in another form than its JSON, which nil content stands for.
type withContent interface{ content() []mcp.Content }

// addTool bounds the calls that run at once, and ends each with the session.
func addTool[In, Out any](s *session, tool *mcp.Tool, do func(context.Context, In) (Out, error)) {
	handle := func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		select {
		case s.calls <- struct{}{}:
			defer func() { <-s.calls }()
		default:
			var none Out
			return nil, none, fmt.Errorf("%d calls are running, which is the limit; wait for one to end", maxCalls)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ended, cancel)()
		defer reportProgress(ctx, request)()
		out, err := do(ctx, in)
		if shown, ok := any(out).(withContent); ok {
			return &mcp.CallToolResult{Content: shown.content()}, out, err
		}
		return nil, out, err
	}
	mcp.AddTool(s.server, tool, handle)
}
