package workflow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	maxRequestsAtOnce = 128
	shutdownGrace     = 5 * time.Second
)

// CheckAddress refuses an address that other hosts can reach, unless the server has a key.
func (s *Server) CheckAddress(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); s.Key == "" && (!ok || !tcp.IP.IsLoopback()) {
		return fmt.Errorf("%s is not on loopback, so the server needs a key", address)
	}
	return nil
}

// Serve serves until ctx ends. Invocations that are running then stay due, for the next server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.CheckAddress(listener.Addr()); err != nil {
		listener.Close()
		return err
	}
	s.wake, s.running, s.setbacks = make(chan struct{}, 1), map[string]bool{}, map[string]setback{}
	server := &http.Server{
		Handler: s.handler(), ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop(nil)
	}()
	s.dispatch(ctx)
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// refusal is an error that the client is told of.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code, format string, args ...any) error {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

// route answers a request with a status and a value, or with an error.
type route func(*http.Request) (int, any, error)

func (s *Server) handler() http.Handler {
	mux, slots := http.NewServeMux(), make(chan struct{}, maxRequestsAtOnce)
	handle := func(method, pattern string, serve route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.admit(r, pattern != "/health"); err != nil {
				s.respond(w, 0, nil, err)
				return
			}
			if method != "" && r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
				w.Header().Set("Allow", method)
				s.respond(w, 0, nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "use %s", method))
				return
			}
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				r.Body = http.MaxBytesReader(w, r.Body, MaxInputBytes)
				status, value, err := serve(r)
				s.respond(w, status, value, err)
			default:
				s.respond(w, 0, nil, refuse(http.StatusServiceUnavailable, "overloaded", "more than %d requests are in progress; try again", maxRequestsAtOnce))
			}
		})
	}
	handle(http.MethodGet, "/health", s.health)
	handle(http.MethodPost, "/v1/workflows/{workflow}/invocations", s.invoke)
	handle(http.MethodGet, "/v1/invocations/{id}", s.inspect)
	handle(http.MethodPost, "/v1/invocations/{id}/resume", s.resume)
	handle("", "/", func(*http.Request) (int, any, error) {
		return 0, nil, refuse(http.StatusNotFound, "not_found", "no such route; start with POST /v1/workflows/{workflow}/invocations")
	})
	return mux
}

// admit refuses web pages, which can reach loopback, and callers without the key.
func (s *Server) admit(r *http.Request, needsKey bool) error {
	// "none" is an address typed into the browser.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header["Origin"] != nil || site != "" && site != "none" {
		return refuse(http.StatusForbidden, "forbidden", "requests from web pages are refused; call this API from a server")
	}
	if s.Key == "" {
		// A page whose own name has been pointed at loopback sends neither header above.
		if !isLoopbackName(r.Host) {
			return refuse(http.StatusForbidden, "forbidden", "without a key, the Host must be localhost or a loopback address")
		}
		return nil
	}
	given := r.Header.Get("X-API-Key")
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Key))
	if needsKey && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return refuse(http.StatusUnauthorized, "unauthorized", "send the server's key as Authorization: Bearer KEY")
	}
	return nil
}

func isLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (s *Server) respond(w http.ResponseWriter, status int, value any, err error) {
	requestID, header := uuid.NewString(), w.Header()
	if err != nil {
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			s.Log.Error("cannot answer a request", "requestId", requestID, "error", err)
			refused = &refusal{http.StatusServiceUnavailable, "store_unavailable", "the store failed; the server's log has the cause under this requestId"}
		}
		status, value = refused.status, map[string]any{"error": refused, "requestId": requestID}
	}
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Request-Id", requestID)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client has gone
}

// readBody decodes a JSON object, of which an empty body is one.
func readBody(r *http.Request, into any, shape string) error {
	text, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d MiB", MaxInputBytes>>20)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body did not arrive whole")
	}
	if text, err = ParseJSON([]byte(cmp.Or(string(bytes.TrimSpace(text)), "{}"))); err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // an input sent without its wrapper would be lost
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body must be %s: %.200s", shape, err)
	}
	return nil
}
