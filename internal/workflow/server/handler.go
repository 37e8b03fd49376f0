package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/google/uuid"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
)

const maxRequestsAtOnce = 128

// route answers a request with a status and a value, or with an error.
type route func(*http.Request) (int, any, error)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	slots := make(chan struct{}, maxRequestsAtOnce)
	handle := func(method, pattern string, serve route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.admit(r, pattern != "/health"); err != nil {
				s.respond(w, 0, nil, err)
				return
			}
			if !allows(method, r.Method) {
				w.Header().Set("Allow", method)
				s.respond(w, 0, nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "use %s", method))
				return
			}
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				r.Body = http.MaxBytesReader(w, r.Body, workflow.MaxInputBytes)
				status, value, err := serve(r)
				s.respond(w, status, value, err)
			default:
				const message = "more than %d requests are in progress; try again"
				s.respond(w, 0, nil, refuse(http.StatusServiceUnavailable, "overloaded", message, maxRequestsAtOnce))
			}
		})
	}
	handle(http.MethodGet, "/health", s.health)
	handle(http.MethodPost, "/v1/workflows/{workflow}/invocations", s.invoke)
	handle(http.MethodGet, "/v1/invocations/{id}", s.inspect)
	handle(http.MethodPost, "/v1/invocations/{id}/resume", s.resume)
	handle("", "/", func(*http.Request) (int, any, error) {
		const message = "no such route; start with POST /v1/workflows/{workflow}/invocations"
		return 0, nil, refuse(http.StatusNotFound, "not_found", message)
	})
	return mux
}

// allows reports whether the route of a method, or of any if that is empty, takes the method of a request.
func allows(method, requested string) bool {
	if method == http.MethodGet && requested == http.MethodHead {
		return true
	}
	return method == "" || method == requested
}

func (s *Server) respond(w http.ResponseWriter, status int, value any, err error) {
	requestID := uuid.NewString()
	header := w.Header()
	if err != nil {
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			s.Log.Error("cannot answer a request", "requestId", requestID, "error", err)
			const message = "the store failed; the server's log has the cause under this requestId"
			refused = &refusal{http.StatusServiceUnavailable, "store_unavailable", message}
		}
		status = refused.status
		value = map[string]any{"error": refused, "requestId": requestID}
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
		const message = "the body is over the limit of %d MiB"
		return refuse(http.StatusRequestEntityTooLarge, "too_large", message, workflow.MaxInputBytes>>20)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body did not arrive whole")
	}
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		text = []byte("{}")
	}
	text, err = workflow.ParseJSON(text)
	if err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // an input sent without its wrapper would be lost
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body must be %s: %.200s", shape, err)
	}
	return nil
}
