package router

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/host/hangup"
	"golang.org/x/sync/errgroup"
)

const (
	maxAnswerBytes = 64 << 20
	// askedAtOnce bounds the nodes that one call waits for at a time.
	askedAtOnce = 64
)

// newTransport speaks only HTTP/1.1, which WebSockets need, and uses no proxy that the environment names.
func newTransport(nodeTLS *tls.Config) http.RoundTripper {
	return hangup.Transport{Next: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: lostAfter}).DialContext,
		TLSClientConfig:     nodeTLS,
		TLSHandshakeTimeout: lostAfter,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute, // less than a node's, so that it is the router which hangs up
	}}
}

// within returns a context that also ends when the node is lost.
func (p peer) within(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.reach, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// exchange returns a *failure if the node refuses, and another error if it gives no answer.
func (rt *Router) exchange(request *http.Request) (answer, error) {
	request.Header.Set(nodeproto.KeyHeader, rt.options.RouterKey)
	response, err := rt.transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	if err != nil {
		return answer{}, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return answer{status: response.StatusCode, header: response.Header, body: body}, nil
	}
	refusal := &failure{Message: response.Status, header: response.Header}
	_ = json.Unmarshal(body, refusal) // else the status must do
	refusal.Code = response.StatusCode
	return answer{}, refusal
}

// blame turns the lack of an answer into a failure.
func (rt *Router) blame(ctx context.Context, p peer, err error) error {
	if err == nil || statusOf(err) != 0 {
		return err
	}
	if ctx.Err() != nil {
		const statusClientGone = 499 // nginx's; only metrics see it
		return failf(statusClientGone, "the client has gone")
	}
	p.node.askSoon()
	return errLost(p.id)
}

func (rt *Router) post(ctx context.Context, url string, header http.Header, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	maps.Copy(request.Header, header)
	// Each of these calls can be made twice. So marked, one that meets a connection just closed is sent again.
	request.Header["Idempotency-Key"] = nil
	reply, err := rt.exchange(request)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(reply.body, out)
}

func (rt *Router) askForReport(ctx context.Context, url, knownCatalog string) (report nodeproto.Report, err error) {
	err = rt.post(ctx, url+nodeproto.ReportPath, nil, knownCatalog, &report)
	if statusOf(err) == http.StatusUnauthorized {
		return report, errors.New("it refuses this router; give both the same NATIVESANDBOX_ROUTER_KEY, " +
			"or if neither has one, the same NATIVESANDBOX_API_KEY")
	}
	if err == nil && ids.NodeOf(report.Node.NewID()) == "" {
		return report, errors.New("what answers there is not `nativesandbox api`")
	}
	return report, err
}

// tell makes a call of the router's own.
func (rt *Router) tell(ctx context.Context, p peer, path string, header http.Header, in, out any) error {
	within, release := p.within(ctx)
	defer release()
	return rt.blame(ctx, p, rt.post(within, p.node.url+path, header, in, out))
}

// ask passes a keyed call to a node, with more headers, and returns its answer.
func (rt *Router) ask(c *call, p peer, header http.Header) (answer, error) {
	within, release := p.within(c.Context())
	defer release()
	request, err := http.NewRequestWithContext(within, c.Method, p.node.url+c.URL.RequestURI(), bytes.NewReader(c.body))
	if err != nil {
		return answer{}, err
	}
	request.Host = c.Host
	request.Header.Set("X-API-Key", keyOf(c.Request))
	if key := c.Header.Get("Idempotency-Key"); key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	describeClient(request.Header, c.Request)
	maps.Copy(request.Header, header)
	reply, err := rt.exchange(request)
	return reply, rt.blame(c.Context(), p, err)
}

// relay answers a keyed call with what a node says.
func (rt *Router) relay(c *call, p peer, header http.Header) error {
	reply, err := rt.ask(c, p, header)
	if err != nil {
		return err
	}
	return c.send(reply)
}

func describeClient(header http.Header, client *http.Request) {
	header.Set(nodeproto.ClientHeader, client.RemoteAddr)
	if client.TLS != nil || client.Header.Get("X-Forwarded-Proto") == "https" {
		header.Set("X-Forwarded-Proto", "https")
	}
}

// askAll calls take with each live node's answer, one at a time. It counts the nodes that have given none.
func (rt *Router) askAll(c *call, take func(answer) error) (missing int, err error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	missing = rt.cluster.missing()
	answered := 0
	for _, p := range rt.cluster.where((*node).isLive) {
		group.Go(func() error {
			reply, err := rt.ask(c, p, nil)
			mu.Lock()
			defer mu.Unlock()
			if isLoss(err) {
				missing++
				return nil
			}
			if err != nil {
				return err
			}
			answered++
			return take(reply)
		})
	}
	err = group.Wait()
	if err == nil && answered == 0 {
		err = errNoNodes
	}
	return missing, err
}
