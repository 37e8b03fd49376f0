package jshost

import (
	"context"
	"io"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Sandboxed describes a worker in a throwaway sandbox, which has an empty root and no network.
type Sandboxed struct {
	// These limit the sandbox. Zero leaves a sandbox's default.
	Memory units.Size
	CPUs   float64
	Pids   int

	Warm Warm
	// Stdout and Stderr get what the worker writes, which is hostile text. A nil one is the null device.
	Stdout, Stderr io.Writer
}

// StartSandboxed makes a throwaway sandbox with a *sandbox.Manager, and starts a worker in it.
// The context bounds only the start. The sandbox is gone by the time that the worker's Done closes.
//
// Package sandbox sets it, to the code that its own RunJS uses. That is how the worker pool
// reaches this code, which cannot be exported there because a Worker is no part of the public API.
var StartSandboxed func(ctx context.Context, manager any, options Sandboxed) (*Worker, error)
