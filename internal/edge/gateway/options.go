package gateway

import (
	"crypto/ed25519"
	"log/slog"
	"net/netip"
	"runtime"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// MaxIsolates bounds one function's pool.
const MaxIsolates = 256

// Options configure a gateway. Start from DefaultOptions.
type Options struct {
	// Dir keeps what the admin API deploys.
	Dir         string
	StartWorker StartWorker
	Log         *slog.Logger
	ShowConsole bool

	// Limits hold for a function, but for those that its manifest sets.
	Limits jsproto.Limits
	Pool   PoolOptions
	Zlib   ZlibLimits
	// FunctionMemory and FunctionCPUs are the ceiling of each function's cgroup, whatever its manifest asks for.
	FunctionMemory   units.Size
	FunctionCPUs     float64
	Ceilings         Ceilings
	Grants           []Grant
	Guard            *egress.Guard
	MaxOutboundCalls int // for each request; 0 means no limit

	// Zero turns each of these four off.
	MaxRequestBody, MaxResponseBody int64
	MaxConnections                  int
	RateLimit                       int // requests a second
	// ClientTimeout is how long a client may take over a request's head, or stall in a body.
	ClientTimeout time.Duration

	// TrustedProxies are believed about a request's client, scheme and host.
	TrustedProxies []netip.Prefix
	// JWT checks tokens for the functions that ask for it. Without it they are not served.
	JWT *jwtauth.Verifier

	APIKey string
	// BundleKey, if set, must have signed each bundle that the admin API deploys.
	BundleKey ed25519.PublicKey
	V8Version string
}

// PoolOptions size each function's pool of isolates.
type PoolOptions struct {
	Min, Max           int
	GlobalMax          int // over all functions; 0 means no limit
	MinFreeMiB         int // no pool grows while the host has less memory available
	RequestsPerIsolate int
	// Up to MaxWaiters requests wait, each for up to WaitTimeout, for room in a full pool.
	MaxWaiters  int
	WaitTimeout time.Duration
	IdleTimeout time.Duration
	KeepSpare   bool // a started worker, for the next deploy or cold start
}

// ZlibLimits bound one call of node:zlib. Zero turns each off.
type ZlibLimits struct{ InputBytes, OutputBytes, TimeoutMs int }

// forPrelude names them as node/zlib.ts does.
func (z ZlibLimits) forPrelude() map[string]any {
	return map[string]any{"zlibMaxInputLength": z.InputBytes, "zlibMaxOutputLength": z.OutputBytes, "zlibOperationTimeoutMs": z.TimeoutMs}
}

// DefaultOptions returns what holds where the operator sets nothing.
func DefaultOptions() Options {
	return Options{
		ShowConsole: true,
		Limits:      jsproto.DefaultLimits(),
		Pool: PoolOptions{
			Max: 10, GlobalMax: 64, MinFreeMiB: 256, RequestsPerIsolate: 256, MaxWaiters: 20000,
			WaitTimeout: 300 * time.Millisecond, IdleTimeout: time.Minute, KeepSpare: true,
		},
		Zlib:           ZlibLimits{InputBytes: 8 << 20, OutputBytes: 16 << 20},
		FunctionMemory: units.GiB(4),
		FunctionCPUs:   max(1, float64(runtime.NumCPU()/2)),
		Ceilings: Ceilings{
			CPUTime: 5 * time.Minute, WallClock: 15 * time.Minute, VFSBytes: 256 << 20, OutboundCalls: 10000,
		},
		MaxRequestBody: 5 << 20, MaxResponseBody: 10 << 20, MaxConnections: 50000,
		ClientTimeout: 30 * time.Second,
	}
}
