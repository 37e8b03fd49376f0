package jshost

import (
	"io"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Cores is the use that a worker's sandbox makes of the host's cores. A cgroup.Group is one.
type Cores interface {
	GiveWay(yes bool) error
	CPUTime() time.Duration
	WantsCPU() bool
}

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
