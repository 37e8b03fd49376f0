package gateway

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
)

const (
	maxRequestHead = 32 << 10
	keepAliveTime  = 75 * time.Second
)

func tooManyConnections() *refusal.Refusal {
	r := refusal.Overloaded(503, "too many connections", refusal.LimitConnections)
	r.Cause += "; raise the limit with --max-connections"
	return r
}

func headTooLarge() *refusal.Refusal { return refusal.New(431, "request headers too large") }

func malformed() *refusal.Refusal { return refusal.New(400, "malformed request") }

// serve answers a request that its protocol has found nothing wrong with.
func (x *exchange) serve(host, target []byte, secure bool) {
	if r := x.admit(host, target, secure); r != nil {
		x.refuse(r)
	} else {
		x.answer()
	}
}

// admit applies the gateway's rate, and enters the version that is to answer.
func (x *exchange) admit(host, target []byte, secure bool) (refused *refusal.Refusal) {
	g := x.gateway
	if !g.window.admit(x.began, g.options.RateLimit) {
		return refusal.Overloaded(429, "rate limit exceeded", refusal.LimitRate)
	}
	x.origin = x.originOf(host, secure)
	path, query, ok := routing.SplitTarget(target)
	if !ok || !routing.ValidHost(x.origin.host) {
		return malformed()
	}
	x.path, x.query = path, query
	x.version, refused = g.enterSite(x.origin.host)
	if x.version != nil || refused != nil {
		return refused
	}
	name, innerPath, refused := g.Router.Resolve(x.origin.host, path)
	if refused != nil {
		return refused
	}
	x.prefix = strings.TrimSuffix(path, innerPath)
	x.path = innerPath
	x.version, refused = g.enter(name)
	return refused
}

func (g *Gateway) enter(name string) (*deploy.Version, *refusal.Refusal) {
	version, err := g.Functions.Enter(name)
	if err == nil {
		return version, nil
	}
	if errors.Is(err, deploy.ErrNotFound) {
		return nil, routing.NoSuchFunction(name)
	}
	r := refusal.New(503, "the function cannot be read from the store")
	r.Retry = true
	r.Cause = fmt.Sprintf("reading the function '%s': %v", name, err)
	return nil, r
}

// rateWindow counts requests in windows of one second.
type rateWindow struct {
	mu    sync.Mutex
	start time.Time
	count int
}

// admit counts a request, and says whether it is within the limit, of which 0 is none.
func (w *rateWindow) admit(now time.Time, limit int) bool {
	if limit == 0 {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.start) >= time.Second {
		w.start = now
		w.count = 0
	}
	w.count++
	return w.count <= limit
}
