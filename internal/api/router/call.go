package router

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
)

const (
	maxBodyBytes = 1 << 20
	// clientPatience is how long a client has to send a body, and again to take the answer.
	clientPatience = 30 * time.Second
	// startPatience is how long a call waits for a router that has just started to hear from its nodes.
	startPatience = lostAfter + time.Second
)

// call is one request of a client's.
type call struct {
	*http.Request
	writer http.ResponseWriter
	status int // that it was answered with

	// These are set for a route that is keyed.
	caller nodeproto.Caller
	body   []byte
}

// failure is an error in E2B's shape, whether the router's own or a node's.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`

	header http.Header // that says whether and when to try again
	isLoss bool
}

func (f *failure) Error() string { return f.Message }

func failf(status int, format string, args ...any) *failure {
	return &failure{Code: status, Message: fmt.Sprintf(format, args...), header: http.Header{}}
}

// statusOf is 0 for an error that is no failure.
func statusOf(err error) int {
	if known, ok := errors.AsType[*failure](err); ok {
		return known.Code
	}
	return 0
}

var errNoNodes = failf(http.StatusServiceUnavailable, "the router can reach none of its nodes; its log says why")

// errLost has the SDKs report it at once. They would take 502, or the words "was not found", for a sandbox's end.
func errLost(node ids.Node) error {
	const problem = "node %s cannot be reached; its sandboxes and templates are back when it is"
	lost := failf(http.StatusServiceUnavailable, problem, node)
	lost.header.Set("Should-Retry", "false")
	lost.isLoss = true
	return lost
}

func isLoss(err error) bool {
	known, ok := errors.AsType[*failure](err)
	return ok && known.isLoss
}

func (rt *Router) serve(route string, handle func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, writer: w}
		if r.ContentLength != 0 { // this also bounds the wait for a body that nothing reads
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(clientPatience))
		}
		// This is deferred because the proxy ends a broken stream with a panic.
		defer func() { rt.metrics.requests.WithLabelValues(route, strconv.Itoa(c.status)).Inc() }()
		if err := handle(c); err != nil {
			c.refuse(err)
		}
	}
}

// keyed has a node check the key before the router reads a body or asks many nodes.
func (rt *Router) keyed(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := rt.identify(c); err != nil {
			return err
		}
		err := rt.calls.Enter(c.caller.Tenant)
		if errors.Is(err, api.ErrCeiling) {
			return failf(http.StatusTooManyRequests, "%v", err)
		}
		if err != nil {
			return err
		}
		defer rt.calls.Leave(c.caller.Tenant)
		if err := c.readBody(); err != nil {
			return err
		}
		return handle(c)
	}
}

func (rt *Router) identify(c *call) (err error) {
	header := http.Header{"X-Api-Key": {keyOf(c.Request)}}
	err = errNoNodes
	for _, n := range rt.cluster.few(c.Context()) {
		err = rt.tell(c.Context(), n, nodeproto.CallerPath, header, struct{}{}, &c.caller)
		if statusOf(err) < http.StatusInternalServerError {
			break
		}
	}
	return err
}

func keyOf(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-API-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func (c *call) readBody() (err error) {
	c.body, err = io.ReadAll(http.MaxBytesReader(c.writer, c.Body, maxBodyBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return failf(http.StatusRequestEntityTooLarge, "the body is over its limit of %d bytes", maxBodyBytes)
	}
	if err != nil {
		return failf(http.StatusBadRequest, "the body did not arrive whole within %v", clientPatience)
	}
	// A deadline that passed while the handler worked would end the request's context.
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Time{})
	return nil
}

// peek reads the fields of the body that say where it goes. What is wrong with it is for the node to say.
func (c *call) peek(into any) { _ = json.Unmarshal(c.body, into) }

// answer is a whole reply.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (c *call) send(a answer) error {
	for _, name := range []string{"Content-Type", "X-Content-Type-Options", "Retry-After", "Should-Retry"} {
		if value := a.header.Get(name); value != "" {
			c.writer.Header().Set(name, value)
		}
	}
	_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(clientPatience))
	c.status = a.status
	c.writer.WriteHeader(a.status)
	_, _ = c.writer.Write(a.body) // it fails only if the client has gone
	return nil
}

func (c *call) sendJSON(status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}, "X-Content-Type-Options": {"nosniff"}}
	return c.send(answer{status: status, header: header, body: append(body, '\n')})
}

// refuse answers in Connect's form if the request is a call of that protocol, and otherwise in E2B's.
func (c *call) refuse(err error) {
	known, ok := errors.AsType[*failure](err)
	if !ok {
		known = failf(http.StatusServiceUnavailable, "%v", err)
	}
	if c.Header.Get("Connect-Protocol-Version") != "" {
		c.status = known.Code
		c.writer.Header().Set("Connection", "close") // or net/http would wait for the rest of a stream first
		_ = connect.NewErrorWriter().Write(c.writer, c.Request, connect.NewError(connect.CodeUnavailable, known))
		return
	}
	for _, name := range []string{"Retry-After", "Should-Retry"} {
		c.writer.Header()[name] = known.header[name]
	}
	_ = c.sendJSON(known.Code, known) // a failure is always JSON
}
