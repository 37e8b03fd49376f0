package e2b

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	maxBodyBytes = 1 << 20
	// clientPatience is how long a client has to send a body, and again to take the answer.
	clientPatience = 30 * time.Second

	maxCalls = 512
)

// call is one request to the control plane.
type call struct {
	*http.Request
	writer http.ResponseWriter
	key    tenants.Key
	who    api.Principal
	// target is what the audit line names. It starts as the id in the path.
	target string
}

// reply is a status with a body that is sent as JSON. The zero value means that the handler has answered.
type reply struct {
	status int
	body   any
}

var noContent = reply{status: http.StatusNoContent}

// serve checks a request's key and its tenant's rate, calls the route, and writes its answer, metrics and audit line.
func (s *Server) serve(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		control := http.NewResponseController(w)
		// This also bounds the wait for a body that no handler reads.
		_ = control.SetReadDeadline(started.Add(clientPatience))
		if r.ContentLength == 0 {
			_ = control.SetReadDeadline(time.Time{})
		}
		c := &call{Request: r, writer: w, target: r.PathValue("id")}
		answer, err := s.admitAndHandle(c, route)
		if err != nil {
			refusal := s.failureOf(err)
			answer = reply{status: refusal.Code, body: refusal}
		}
		status := cmp.Or(answer.status, http.StatusOK)
		s.metrics.observe(route.pattern, status, time.Since(started))
		if route.action != "" && c.key.Tenant != "" && !c.routing().onlyReplay {
			s.audit(c, route.action, c.target, status)
		}
		if answer.status != 0 {
			_ = control.SetWriteDeadline(time.Now().Add(clientPatience))
			writeJSON(w, answer.status, answer.body)
		}
	}
}

func (s *Server) audit(c *call, action, target string, status int) {
	const longest = 256
	s.options.Log.Info("audit", "action", action, "tenant", c.key.Tenant, "key", c.key.ID,
		"target", target[:min(len(target), longest)], "status", status, "client", c.RemoteAddr)
}

func (s *Server) admitAndHandle(c *call, route route) (reply, error) {
	if route.access == anyone {
		return route.handle(c)
	}
	if route.access == routersOnly {
		if !c.routing().isRoutersOwn {
			return noRoute(c)
		}
		return route.handle(c)
	}
	if err := s.authenticate(c); err != nil {
		return reply{}, err
	}
	if route.access == operatorOnly && c.key.Tenant != tenants.Default {
		return reply{}, api.Errorf(errForbidden, "only a key of the tenant %q may read that", tenants.Default)
	}
	if err := s.service.Admit(c.Context(), c.who); err != nil {
		c.writer.Header().Set("Retry-After", "1")
		return reply{}, err
	}
	if err := s.calls.Enter(c.key.Tenant); err != nil {
		return reply{}, err
	}
	defer s.calls.Leave(c.key.Tenant)
	return route.handle(c)
}

func (s *Server) authenticate(c *call) error {
	secret := cmp.Or(c.Header.Get("X-API-Key"), strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "))
	key, found, err := s.tenants.Authenticate(secret)
	if err != nil {
		return err
	}
	if !found {
		return api.Errorf(errUnauthorized, "X-API-Key holds no key of this server; set E2B_API_KEY")
	}
	c.key = key
	c.who = s.principal(key.Tenant).HoldingElsewhere(c.routing().elsewhere)
	return nil
}

// CallCount bounds the calls in progress, and so the memory that their bodies take.
type CallCount struct {
	mu       sync.Mutex
	all      int
	byTenant map[string]int
}

// Enter counts a call, or refuses it with ErrCeiling or ErrBusy.
func (n *CallCount) Enter(tenant string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.all >= maxCalls {
		return api.Errorf(api.ErrBusy, "the server has too many calls in progress; try again")
	}
	// A tenant leaves as many places as it holds, so that a few cannot shut out the rest.
	if n.byTenant[tenant] >= maxCalls-n.all {
		return api.Errorf(api.ErrCeiling, "this key has %d calls in progress, which is its share", n.byTenant[tenant])
	}
	if n.byTenant == nil {
		n.byTenant = map[string]int{}
	}
	n.all++
	n.byTenant[tenant]++
	return nil
}

// Leave ends a call that Enter counted.
func (n *CallCount) Leave(tenant string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.all--
	n.byTenant[tenant]--
}

func (c *call) readBody(limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.writer, c.Body, limit))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, api.Errorf(errTooLarge, "the body is over its limit of %d bytes", limit)
	}
	if err != nil {
		return nil, invalid("the body did not arrive whole within %v", clientPatience)
	}
	// A deadline that passed while the handler worked would end the request's context.
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Time{})
	return body, nil
}

// decode reads a JSON body, which may be absent. A field that we do not know is refused, never passed over.
func (c *call) decode(into any) error {
	body, err := c.readBody(maxBodyBytes)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%.80s cannot be %.80s", cmp.Or(wrongType.Field, "the body"), wrongType.Value)
	}
	if err != nil {
		return invalid("the body is not JSON that this route takes: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// domain is never empty, since an SDK would then send a sandbox's traffic and tokens to E2B's own.
func (s *Server) domain(c *call) string {
	if s.options.Domain != "" {
		return s.options.Domain
	}
	host, port, err := net.SplitHostPort(c.Host)
	if err != nil {
		host = strings.Trim(c.Host, "[]")
	}
	address, err := netip.ParseAddr(host)
	switch {
	case err != nil && host != "":
		return c.Host
	case address.IsLoopback() || address.IsUnspecified():
		return strings.TrimSuffix("localhost:"+port, ":")
	}
	return "no-domain-is-set.invalid" // no name lies beneath an address
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func invalid(format string, args ...any) error {
	return api.Errorf(sandbox.ErrInvalid, format, args...)
}
