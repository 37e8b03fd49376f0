package gateway

import (
	"net/netip"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/function"
)

// Options configure a gateway. Start from DefaultOptions.
type Options struct {
	deploy.Options
	// Dir is the gateway's folder. If no Store is given, it holds the embedded one.
	Dir string

	// Zero turns each of these four off.
	MaxRequestBody, MaxResponseBody int64
	MaxConnections                  int
	RateLimit                       int // requests a second
	// ClientTimeout is how long a client may take over a request's head, or stall in a body.
	ClientTimeout time.Duration

	// TrustedProxies are believed about a request's client, scheme and host.
	TrustedProxies []netip.Prefix

	// These are for the admin API.
	APIKey         string
	LocalKey       string // a second key, for the commands on this host
	MaxBundleBytes int64  // 0 means no limit
	V8Version      string
}

// DefaultOptions returns what holds where the operator sets nothing.
func DefaultOptions() Options {
	return Options{
		Options:         deploy.DefaultOptions(),
		MaxRequestBody:  5 << 20,
		MaxResponseBody: 10 << 20,
		MaxBundleBytes:  function.MaxBundleBytes,
		MaxConnections:  50000,
		ClientTimeout:   30 * time.Second,
	}
}
