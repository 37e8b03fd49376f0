package router

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"golang.org/x/sync/errgroup"
)

// maxSearches bounds the signed URLs whose nodes are looked for at once, since anyone can send one.
const maxSearches = 16

// forward passes a request to a node as it comes, and the answer back: a stream, a WebSocket or a large file.
func (rt *Router) forward(c *call, p peer) (err error) {
	target, err := url.Parse(p.node.url)
	if err != nil {
		return err
	}
	proxy := httputil.ReverseProxy{
		Transport:     rt.transport,
		FlushInterval: -1,
		BufferPool:    buffers{},
		ErrorLog:      slog.NewLogLogger(rt.options.Log.Handler(), slog.LevelDebug), // a client can cause these at will
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = target.Scheme
			r.Out.URL.Host = target.Host
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range nodeproto.Headers {
				r.Out.Header.Del(name)
			}
			r.Out.Header.Set(nodeproto.KeyHeader, rt.options.RouterKey)
			describeClient(r.Out.Header, r.In)
		},
		ModifyResponse: func(response *http.Response) error {
			c.status = response.StatusCode
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, problem error) {
			answered := &call{Request: c.Request, writer: w}
			answered.refuse(rt.blame(c.Context(), p, problem))
			c.status = answered.status
		},
	}
	within, release := p.within(c.Context())
	defer release()
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Time{}) // each read gets its own
	w, r, done := envd.LimitStalls(c.writer, c.WithContext(within))
	defer done()
	proxy.ServeHTTP(w, r)
	return nil
}

// buffers saves the proxy from making one for each request.
type buffers struct{}

type buffer = [32 << 10]byte

var bufferPool = sync.Pool{New: func() any { return new(buffer) }}

func (buffers) Get() []byte      { return bufferPool.Get().(*buffer)[:] }
func (buffers) Put(slice []byte) { bufferPool.Put((*buffer)(slice)) }

// nodeOfSandbox returns any node for text that is no id, since all give the same answer to that.
func (rt *Router) nodeOfSandbox(ctx context.Context, id string) (peer, error) {
	if node := ids.NodeOf(id); node != "" {
		return rt.cluster.find(ctx, node)
	}
	peers := rt.cluster.few(ctx)
	if len(peers) == 0 {
		return peer{}, errNoNodes
	}
	return peers[0], nil
}

func (rt *Router) forwardByID(c *call, id string) error {
	p, err := rt.nodeOfSandbox(c.Context(), id)
	if err != nil {
		return err
	}
	return rt.forward(c, p)
}

func (rt *Router) toSandbox(c *call) error { return rt.forwardByID(c, c.PathValue("id")) }
func (rt *Router) toAnyNode(c *call) error { return rt.forwardByID(c, "") }

func (rt *Router) toDataPlane(c *call, id string) (err error) {
	if id == "" && c.Method != http.MethodOptions && c.URL.Query().Has("signature") {
		id, err = rt.findSigner(c)
	}
	if err != nil {
		c.writer.Header().Set("Access-Control-Allow-Origin", "*") // as on a node's answer
		return err
	}
	return rt.forwardByID(c, id)
}

// findSigner asks every node, since a signed URL names no sandbox. The id is empty if none has signed it.
func (rt *Router) findSigner(c *call) (id string, err error) {
	select {
	case rt.searches <- struct{}{}:
		defer func() { <-rt.searches }()
	case <-time.After(lostAfter):
		return "", failf(http.StatusTooManyRequests, "the router has too many signed URLs to look up; try again")
	}
	rt.cluster.awaitStart(c.Context())
	ctx, stop := context.WithCancel(c.Context())
	defer stop()
	var once sync.Once
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	signed := nodeproto.SignedCall{Method: c.Method, Query: c.URL.RawQuery}
	for _, p := range rt.cluster.where((*node).isLive) {
		group.Go(func() error {
			var signer string
			err := rt.tell(ctx, p, nodeproto.SignerPath, nil, signed, &signer)
			if err == nil {
				once.Do(func() { id = signer })
				stop()
			}
			if statusOf(err) == http.StatusNotFound {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	if id == "" && (err != nil || rt.cluster.missing() > 0) {
		const problem = "no sandbox that can be reached signed this URL; it may be that of a node which is lost"
		return "", failf(http.StatusServiceUnavailable, problem)
	}
	return id, nil
}
