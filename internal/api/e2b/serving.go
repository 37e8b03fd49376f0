package e2b

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"golang.org/x/net/netutil"
)

const (
	// maxConnections is above what requests can hold, so that one too many is refused, and not left waiting.
	maxConnections = envd.MaxRequests + 2048
	maxHeaderBytes = 32 << 10
	headerPatience = 10 * time.Second
	idlePatience   = 2 * time.Minute
)

// Serving is the HTTP server of a node or a router.
type Serving struct {
	Handler http.Handler
	TLS     *tls.Config // nil for plain HTTP
	// StopPatience is how long the calls in progress have once it is told to stop.
	StopPatience time.Duration
	Log          *slog.Logger
}

// Serve answers on the listener until ctx ends.
func (s Serving) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s.Handler,
		TLSConfig:         s.TLS,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerPatience,
		IdleTimeout:       idlePatience,
	}
	listener = netutil.LimitListener(listener, maxConnections)
	ended := make(chan error, 1)
	go func() {
		if s.TLS != nil {
			ended <- server.ServeTLS(listener, "", "")
		} else {
			ended <- server.Serve(listener)
		}
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.StopPatience)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts what is left
	return server.Close()
}

// portHost matches the host name of a sandbox's port.
var portHost = regexp.MustCompile(`^[0-9]{1,5}-([a-z0-9]+)\.`)

// SandboxOf says whether a request is for the data plane, and for which sandbox. A signed URL names none.
// It goes by the header and the host first, since the two planes share paths such as /health.
func SandboxOf(r *http.Request) (id string, isForSandbox bool) {
	if id := r.Header.Get("E2b-Sandbox-Id"); id != "" {
		return id, true
	}
	host := portHost.FindStringSubmatch(r.Host)
	if host != nil && ids.NodeOf(host[1]) != "" {
		return host[1], true
	}
	return "", r.URL.Path == "/files"
}
