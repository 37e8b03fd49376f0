// Package e2b is the sandbox service: E2B's control plane over the service layer, with routes of our own beside it.
// Package envd serves the data plane, through the same listener.
package e2b

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/builder"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/drain"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/travel"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	// DefaultMaxSandboxes is what the bridge has addresses for.
	DefaultMaxSandboxes = 1000
	// defaultOvercommit allows for most sandboxes using a small part of their memory.
	defaultOvercommit = 4

	// stopPatience is short, since streams never end by themselves and their clients can connect again.
	stopPatience = 2 * time.Second
)

// Options are the operator's say.
type Options struct {
	// Key is one more key of the default tenant. With none here or stored, the server makes one.
	Key string
	// KeysFile holds the tenants and their keys, in place of the state folder.
	KeysFile string
	// RouterKey, if it is set, closes the server to all but the routers that show it.
	RouterKey string
	// Registry is the repository through which tenants' templates and snapshots reach other nodes.
	Registry string
	// Domain is what follows PORT-ID in the host name of a sandbox's port. By default the request's Host gives it.
	Domain string
	// MaxSandboxes and MaxMemory bound all tenants together.
	MaxSandboxes int
	MaxMemory    units.Size
	Network      api.NetworkCeiling
	// BaseSpares is how much of the service's pool is kept for the base template, even while nobody asks for it.
	BaseSpares int
	// Address is the listener's, which no sandbox may reach.
	Address net.Addr
	Log     *slog.Logger
}

// Server serves one state folder, and is the only one that does.
type Server struct {
	// KeyFile holds the key that a server of this folder made, if there is one.
	KeyFile string

	options Options
	service *api.Service
	lock    *flock.Flock
	node    ids.Node
	tenants *tenants.Live
	catalog *templates.Catalog
	fleet   *fleet.Fleet
	builder *builder.Builder
	metrics *metrics
	travel  *travel.Agency
	calls   CallCount

	startedAt time.Time

	controlPlane, dataPlane http.Handler
}

// Open takes over a state folder from the last server, however that ended.
func Open(ctx context.Context, service *api.Service, options Options) (*Server, error) {
	s := &Server{options: options, service: service, startedAt: time.Now()}
	dir := stored.Dir(service.Root())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s.lock = flock.New(filepath.Join(dir, "server.lock"))
	isLocked, err := s.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !isLocked {
		return nil, fmt.Errorf("another `nativesandbox api` serves %s; stop it, or pass another --root", service.Root())
	}
	if err := s.load(ctx, dir); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	s.metrics = newMetrics(s)
	s.controlPlane = s.newControlPlane()
	s.dataPlane = s.newDataPlane()
	return s, nil
}

func (s *Server) completeOptions(ctx context.Context) error {
	room, err := s.service.HostRoom(ctx, api.Operator())
	if err != nil {
		return err
	}
	s.options.MaxSandboxes = cmp.Or(s.options.MaxSandboxes, DefaultMaxSandboxes)
	s.options.MaxMemory = cmp.Or(s.options.MaxMemory, units.Bytes(defaultOvercommit*room.MemoryBytes))
	own, err := addressesOf(s.options.Address)
	s.options.Network = s.options.Network.Closing(own)
	return err
}

func (s *Server) load(ctx context.Context, dir string) (err error) {
	if err := s.completeOptions(ctx); err != nil {
		return err
	}
	s.clearLeftovers(ctx, dir)
	s.node, err = ids.OpenNode(dir)
	if err != nil {
		return err
	}
	s.tenants, s.KeyFile, err = tenants.Open(dir, s.options.KeysFile, s.options.Key, s.options.Log)
	if err != nil {
		return err
	}
	s.fleet, err = fleet.Open(ctx, fleet.Options{
		Service:   s.service,
		Dir:       dir,
		Node:      s.node,
		Principal: s.principal,
		KeyHashes: s.tenants.KeyHashes,
		Policy:    fmt.Sprint(s.options.Network, s.options.Network.AllowHosts == nil),
		Log:       s.options.Log,
	})
	if err != nil {
		return err
	}
	s.catalog, err = templates.OpenCatalog(dir, s.node, s.fleet.Discard)
	if err != nil {
		return err
	}
	if err := drain.Reset(dir, s.options.Registry); err != nil {
		return err
	}
	s.travel = travel.New(travel.Options{
		Service:  s.service,
		Catalog:  s.catalog,
		Registry: s.options.Registry,
		Discard:  s.fleet.Discard,
		Log:      s.options.Log,
	})
	s.builder = builder.New(builder.Options{
		Service:   s.service,
		Catalog:   s.catalog,
		Uploads:   builder.NewUploads(s.service),
		Node:      s.node,
		Principal: s.principal,
		Log:       s.options.Log,
	})
	return s.builder.RemoveLeftovers(ctx)
}

// Node is the id of the state folder, with which every id that the server makes begins.
func (s *Server) Node() ids.Node { return s.node }

func (s *Server) principal(tenant string) api.Principal {
	return api.Tenant(tenant, api.TenantCeilings{
		Own:     s.tenants.Quotas()[tenant],
		Host:    api.Quota{Sandboxes: s.options.MaxSandboxes, Memory: s.options.MaxMemory},
		Network: s.options.Network,
	})
}

// Serve answers on the listener until ctx ends, with TLS unless its configuration is nil. Sandboxes outlive it.
func (s *Server) Serve(ctx context.Context, listener net.Listener, tlsConfig *tls.Config) error {
	defer s.lock.Close()
	go s.fleet.Watch(ctx)
	go s.builder.Tidy(ctx)
	go s.travel.Run(ctx)
	go s.warmBase(ctx)
	serving := Serving{Handler: s, TLS: tlsConfig, StopPatience: stopPatience, Log: s.options.Log}
	return serving.Serve(ctx, closedToSandboxes{Listener: listener, opened: s.options.Network.AllowPrivateNet})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, err := s.admitRouter(r)
	if err != nil {
		refusal := s.failureOf(err)
		w.Header().Set("Connection", "close") // or net/http would wait for the body first
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(clientPatience))
		writeJSON(w, refusal.Code, refusal)
		return
	}
	if _, isForSandbox := SandboxOf(r); !isForSandbox {
		s.controlPlane.ServeHTTP(w, r)
		return
	}
	s.metrics.sandboxRequests.Inc()
	s.metrics.activeRequests.Inc()
	defer s.metrics.activeRequests.Dec()
	s.dataPlane.ServeHTTP(w, r)
}
