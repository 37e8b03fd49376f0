// Package envd is E2B's data plane: all that its SDKs send to E2B_SANDBOX_URL, and the traffic to a sandbox's ports.
//
// E2B serves this from a daemon inside each sandbox. Here it is a thin layer over package api, outside the sandbox.
// The agent keeps the processes, so a server that starts again finds them. Only polled watchers end with this one.
package envd

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
)

const (
	// envdPort is where the SDKs expect processes and files. It is never a port of the sandbox itself.
	envdPort = 49983
	// interpreterPort is where they expect the code interpreter.
	interpreterPort = 49999

	idHeader           = "E2b-Sandbox-Id"
	portHeader         = "E2b-Sandbox-Port"
	accessTokenHeader  = "X-Access-Token"
	trafficTokenHeader = "E2b-Traffic-Access-Token"
)

// Handler serves the data plane of all sandboxes.
type Handler struct {
	service   *api.Service
	directory lookup.Directory
	log       *slog.Logger
	observe   func(Call)
	budgets   budgets
	calls     *http.ServeMux
	code      *http.ServeMux
	ports     http.Handler
}

// New returns the data plane of a directory's sandboxes. It tells observe of each call.
func New(service *api.Service, directory lookup.Directory, log *slog.Logger, observe func(Call)) *Handler {
	h := &Handler{service: service, directory: directory, log: log, observe: observe, budgets: newBudgets()}
	h.calls = http.NewServeMux()
	options := connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxMessageBytes),
		connect.WithCompression("gzip", nil, nil), // a small request must not unpack into a large message
		connect.WithInterceptors(explainer{h}),
	)
	h.calls.Handle(wire.NewProcessHandler(processes{h}, options))
	files := &filesystem{Handler: h, watchers: map[string]*polledWatcher{}}
	h.calls.Handle(wire.NewFilesystemHandler(files, options, connect.WithInterceptors(h.budgets.fileCalls.queue())))
	h.code = h.newCodeRoutes()
	h.ports = h.newProxy()
	return h
}

// address is the sandbox and the port that a request is for. A signed URL has no id.
type address struct {
	id   string
	port int
}

// addressOf prefers the headers to a Host of PORT-ID.DOMAIN.
func addressOf(r *http.Request) (address, error) {
	id := r.Header.Get(idHeader)
	port := cmp.Or(r.Header.Get(portHeader), strconv.Itoa(envdPort))
	if id == "" {
		label, _, _ := strings.Cut(strings.ToLower(r.Host), ".")
		hostPort, hostID, hasBoth := strings.Cut(label, "-")
		if !hasBoth || strings.Trim(hostPort, "0123456789") != "" || ids.NodeOf(hostID) == "" {
			return address{port: envdPort}, nil // it is the server's own name
		}
		id, port = hostID, hostPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return address{}, invalidf("there is no port %.20q; use 1 to 65535", port)
	}
	return address{id: id, port: int(number)}, nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w, r, done := LimitStalls(w, r)
	defer done()
	to, err := addressOf(r)
	w, r, answered := h.watchCall(w, r, to.port)
	defer answered()
	if err == nil {
		err = h.route(w, r, to)
	}
	if errors.Is(err, lookup.ErrNotFound) {
		answerUnreachable(w, to, "The sandbox was not found")
	} else if err != nil {
		h.answerError(w, r, err)
	}
}

// route returns an error only in place of an answer.
func (h *Handler) route(w http.ResponseWriter, r *http.Request, to address) error {
	if to.port == envdPort && r.URL.Path == "/files" {
		return h.routeFiles(w, r, to)
	}
	sb, found := h.directory.Find(to.id)
	if !found {
		return lookup.ErrNotFound
	}
	if to.port != envdPort {
		return h.routePort(w, r, sb, to.port)
	}
	if !isAmong(r.Header.Get(accessTokenHeader), sb.AccessTokens) {
		return errAccessToken
	}
	if r.URL.Path != "/health" {
		return h.enter(r, sb, h.budgets.calls, func(r *http.Request) error { return h.serveCall(w, r) })
	}
	// A client asks this after a pause has cut its stream, so it must not wake the sandbox.
	if !h.directory.IsRunning(r.Context(), sb.ID) {
		return lookup.ErrNotFound
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func isAmong(given string, tokens []string) bool {
	return slices.ContainsFunc(tokens, func(token string) bool { return sameToken(given, token) })
}

func sameToken(given, wanted string) bool {
	return wanted != "" && subtle.ConstantTimeCompare([]byte(given), []byte(wanted)) == 1
}

// visit is what the context of a request carries once it has been let in.
type visit struct {
	lookup.Sandbox
	request *http.Request
	memory  *tab // the messages that the request holds
}

type visitKey struct{}

func visitOf(ctx context.Context) visit { return ctx.Value(visitKey{}).(visit) }

// enter serves a request whose token has been checked, until its sandbox is paused or killed.
func (h *Handler) enter(r *http.Request, sb lookup.Sandbox, places *budget, serve func(*http.Request) error) error {
	call := callOf(r.Context())
	call.Tenant = sb.Who.TenantName()
	call.SandboxID = sb.ID
	if err := places.take(holderOf(sb), 1); err != nil {
		return err
	}
	defer places.giveBack(holderOf(sb), 1)
	halted, err := h.directory.Enter(r.Context(), sb.ID)
	if err != nil {
		return err
	}
	entered := visit{Sandbox: sb, request: r, memory: h.budgets.bytes.tab(holderOf(sb))}
	defer entered.memory.settle()
	ctx, cancel := context.WithCancelCause(context.WithValue(r.Context(), visitKey{}, entered))
	defer cancel(nil)
	go func() {
		select {
		case <-halted:
			cancel(errHalted)
		case <-ctx.Done():
		}
	}()
	err = serve(r.WithContext(ctx))
	if err != nil && errors.Is(context.Cause(ctx), errHalted) {
		return errHalted
	}
	return err
}

// serveCall serves the Process and Filesystem services, which hold each message in memory.
func (h *Handler) serveCall(w http.ResponseWriter, r *http.Request) error {
	if _, pattern := h.calls.Handler(r); pattern == "" {
		return failf(connect.CodeNotFound, "a sandbox has no route %.80q", r.URL.Path)
	}
	r.Body = &chargedBody{ReadCloser: r.Body, charge: visitOf(r.Context()).memory}
	h.calls.ServeHTTP(w, r)
	return nil
}
