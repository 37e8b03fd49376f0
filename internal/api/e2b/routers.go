package e2b

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/drain"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

var errDraining = api.Errorf(api.ErrBusy, "this node is being drained, and starts no sandbox; "+
	"to copy one of its own, take a snapshot and create from that")

// routing is what a router says of a request. It is zero for one that came straight from a client.
type routing struct {
	isRoutersOwn bool
	elsewhere    api.Holdings
	loan         string
	onlyReplay   bool
}

type routingKey struct{}

func (c *call) routing() routing {
	said, _ := c.Context().Value(routingKey{}).(routing)
	return said
}

// admitRouter takes a router's headers off a request, so that no sandbox sees them.
func (s *Server) admitRouter(r *http.Request) (*http.Request, error) {
	defer func() {
		for _, name := range nodeproto.Headers {
			r.Header.Del(name)
		}
	}()
	key := r.Header.Get(nodeproto.KeyHeader)
	if key == "" && (s.options.RouterKey == "" || isForWatchers(r)) {
		return r, nil
	}
	if !s.isRouterKey(key) {
		return nil, api.Errorf(errUnauthorized, "this node does not know the caller for one of its routers")
	}
	client := r.Header.Get(nodeproto.ClientHeader)
	said := routing{
		isRoutersOwn: client == "",
		loan:         r.Header.Get(nodeproto.LoanHeader),
		onlyReplay:   r.Header.Get(nodeproto.ReplayHeader) != "",
	}
	if held := r.Header.Get(nodeproto.ElsewhereHeader); held != "" {
		if err := json.Unmarshal([]byte(held), &said.elsewhere); err != nil {
			return nil, invalid("%s is not JSON", nodeproto.ElsewhereHeader)
		}
	}
	routed := r.WithContext(context.WithValue(r.Context(), routingKey{}, said))
	if client != "" {
		routed.RemoteAddr = client
		// Links, and what a sandbox's port is told, need the client's scheme and not the router's.
		routed.TLS = nil
		if r.Header.Get("X-Forwarded-Proto") == "https" {
			routed.TLS = &tls.ConnectionState{}
		}
	}
	return routed, nil
}

// isForWatchers says whether a request is a probe or a scrape, which come to each node directly.
func isForWatchers(r *http.Request) bool {
	_, isForSandbox := SandboxOf(r)
	return !isForSandbox && slices.Contains([]string{"/health", "/metrics", "/room"}, r.URL.Path)
}

// isRouterKey takes the operator's own keys, unless routers have one.
func (s *Server) isRouterKey(secret string) bool {
	if s.options.RouterKey != "" {
		return subtle.ConstantTimeCompare([]byte(secret), []byte(s.options.RouterKey)) == 1
	}
	key, found, _ := s.tenants.Authenticate(secret) // with an error, none is found
	return found && key.Tenant == tenants.Default
}

func (s *Server) isDraining() bool { return drain.IsOn(stored.Dir(s.service.Root())) }

func (s *Server) routerRoutes() []route {
	handlers := map[string]func(*call) (reply, error){
		nodeproto.ReportPath: answering(s.report),
		nodeproto.CallerPath: answering(s.caller),
		nodeproto.SignerPath: answering(s.signer),
		nodeproto.YieldPath:  taking(s.yield),
		nodeproto.LendPath: answering(func(c *call, wanted nodeproto.Wanted) (nodeproto.Loan, error) {
			return s.travel.Lend(c.Context(), wanted, s.isDraining())
		}),
	}
	if s.options.Registry != "" {
		handlers[nodeproto.LeavingPath] = answering(func(*call, struct{}) ([]templates.Template, error) {
			return s.travel.Leaving(), nil
		})
		handlers[nodeproto.BorrowPath] = taking(s.travel.Borrow)
		handlers[nodeproto.AdoptPath] = taking(s.travel.Adopt)
		handlers[nodeproto.ReleasePath] = taking(s.travel.Release)
	}
	var routes []route
	for path, handle := range handlers {
		routes = append(routes, route{pattern: "POST " + path, handle: handle, access: routersOnly})
	}
	return routes
}

// answering makes a route of a function from JSON to JSON. It passes over fields that it does not know,
// since routers and nodes differ in release during an update.
func answering[In, Out any](answer func(*call, In) (Out, error)) func(*call) (reply, error) {
	const largestTemplate = 64 << 20
	return func(c *call) (reply, error) {
		var in In
		body, err := c.readBody(largestTemplate)
		if err != nil {
			return reply{}, err
		}
		if err := json.Unmarshal(body, &in); err != nil {
			return reply{}, invalid("the body is not JSON that this route takes")
		}
		out, err := answer(c, in)
		return reply{http.StatusOK, out}, err
	}
}

func taking[In any](take func(context.Context, In) error) func(*call) (reply, error) {
	return answering(func(c *call, in In) (struct{}, error) { return struct{}{}, take(c.Context(), in) })
}

func (s *Server) report(c *call, knownCatalog string) (report nodeproto.Report, err error) {
	report.Room, err = s.measureRoom(c.Context())
	if err != nil {
		return report, err
	}
	report.HasRegistry = s.options.Registry != ""
	// The version is read first, so a change in between only has the list sent once more.
	report.Catalog = fmt.Sprint(s.startedAt.UnixNano(), "-", s.catalog.Version())
	counts := s.fleet.CountByTenant()
	for _, template := range s.catalog.All() {
		counts[template.Tenant] += 0 // its snapshots take disk
		if report.Catalog != knownCatalog {
			report.Templates = append(report.Templates, s.travel.EntryOf(template))
		}
	}
	report.Tenants = map[string]api.Holdings{}
	for tenant, count := range counts {
		held, err := s.service.Holdings(c.Context(), s.principal(tenant))
		if err != nil {
			return report, err
		}
		held.Sandboxes = count
		report.Tenants[tenant] = held
	}
	return report, nil
}

func (s *Server) caller(c *call, _ struct{}) (nodeproto.Caller, error) {
	err := s.authenticate(c)
	return nodeproto.Caller{Tenant: c.key.Tenant, Ceilings: s.tenants.Quotas()[c.key.Tenant].Sums()}, err
}

func (s *Server) signer(_ *call, signed nodeproto.SignedCall) (string, error) {
	query, _ := url.ParseQuery(signed.Query) // the data plane too reads what it can
	id, found := envd.Signer(s.fleet, signed.Method, query)
	if !found {
		return "", api.Errorf(sandbox.ErrNotFound, "no sandbox of this node signed that")
	}
	return id, nil
}

func (s *Server) yield(_ context.Context, tag nodeproto.Tag) error {
	defer s.builder.PruneImages()
	return s.catalog.Yield(tag.Tenant, tag.TemplateID, tag.Tag, tag.BuildID)
}

// resolveTemplate prefers the build that a router has had this node borrow.
func (s *Server) resolveTemplate(c *call, text string) (templates.Resolved, error) {
	if build := c.routing().loan; build != "" {
		return s.travel.Borrowed(c.key.Tenant, build)
	}
	return s.catalog.Resolve(c.key.Tenant, text)
}
