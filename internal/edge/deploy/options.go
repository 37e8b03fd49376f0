package deploy

import (
	"crypto/ed25519"
	"log/slog"
	"runtime"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/workflowbinding"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Options say how functions are kept and run. Start from DefaultOptions.
type Options struct {
	// Store keeps what is uploaded.
	Store       store.Store
	StartWorker workerpool.StartWorker
	Log         *slog.Logger
	ShowConsole bool

	// Limits hold for a function, but for those that its manifest sets.
	Limits           jsproto.Limits
	Pool             workerpool.Options
	Zlib             ZlibLimits
	Ceilings         Ceilings
	Grants           []Grant
	Guard            *egress.Guard
	MaxOutboundCalls int // for each request; 0 means no limit

	// Workflows is where the workflows of the Grants are.
	Workflows *workflowbinding.Server
	// JWT checks tokens for the functions that ask for it. Without it they are not served.
	JWT *jwtauth.Verifier
	// BundleKey, if set, must have signed each bundle that is uploaded.
	BundleKey ed25519.PublicKey
}

// ZlibLimits bound one call of node:zlib. Zero turns each off.
type ZlibLimits struct{ InputBytes, OutputBytes, TimeoutMs int }

// DefaultOptions returns what holds where the operator sets nothing.
func DefaultOptions() Options {
	return Options{
		ShowConsole: true,
		Limits:      jsproto.DefaultLimits(),
		Pool: workerpool.Options{
			Max:                10,
			MinFreeMiB:         256,
			RequestsPerIsolate: 256,
			MaxSockets:         4096,
			MaxWaiters:         20000,
			WaitTimeout:        300 * time.Millisecond,
			IdleTimeout:        time.Minute,
			KeepSpare:          true,
			WorkerMemory:       units.GiB(4),
			WorkerCPUs:         max(1, float64(runtime.NumCPU()/2)),
		},
		Zlib: ZlibLimits{InputBytes: 8 << 20, OutputBytes: 16 << 20},
		Ceilings: Ceilings{
			CPUTime:       5 * time.Minute,
			WallClock:     15 * time.Minute,
			VFSBytes:      256 << 20,
			OutboundCalls: 10000,
		},
	}
}
