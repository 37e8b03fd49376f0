package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
)

const (
	maxRequestsAtOnce = 128
	// Requests that only wait for an invocation are counted apart.
	maxWaitsAtOnce = 4096
)

// route answers a request with a status and a value, or with an error.
type route func(*http.Request) (int, any, error)

// methods are the routes of one path.
type methods map[string]route

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	requests := make(chan struct{}, maxRequestsAtOnce)
	waits := make(chan struct{}, maxWaitsAtOnce)
	for pattern, routes := range map[string]methods{
		"/health":                              {http.MethodGet: s.health},
		"/v1/workflows/{workflow}/invocations": {http.MethodPost: s.invoke},
		"/v1/invocations":                      {http.MethodGet: s.list},
		"/v1/invocations/{id}":                 {http.MethodGet: s.inspect},
		"/v1/invocations/{id}/resume":          {http.MethodPost: s.resume},
		"/v1/invocations/{id}/cancel":          {http.MethodPost: s.cancel},
		"/v1/invocations/{id}/signal":          {http.MethodPost: s.signal},
		"/v1/schedules":                        {http.MethodGet: s.listSchedules},
		"/v1/schedules/{name}":                 {http.MethodPut: s.setSchedule, http.MethodDelete: s.removeSchedule},
		"/":                                    nil,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			slots := requests
			if r.Method == http.MethodGet && pattern == "/v1/invocations/{id}" && r.URL.Query().Has("waitMs") {
				slots = waits
			}
			status, value, err := s.answer(w, r, routes, slots)
			s.respond(w, status, value, err)
		})
	}
	return mux
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, routes methods, slots chan struct{}) (int, any, error) {
	if err := s.admit(r, r.Pattern != "/health"); err != nil {
		return 0, nil, err
	}
	if routes == nil {
		const message = "no such route; start with POST /v1/workflows/{workflow}/invocations"
		return 0, nil, refuse(http.StatusNotFound, "not_found", message)
	}
	serve := routes[r.Method]
	if r.Method == http.MethodHead {
		serve = routes[http.MethodGet]
	}
	if serve == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(routes)), ", ")
		w.Header().Set("Allow", allowed)
		return 0, nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "use %s", allowed)
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		r.Body = http.MaxBytesReader(w, r.Body, workflow.MaxInputBytes)
		return serve(r)
	default:
		const message = "more than %d requests are in progress; try again"
		return 0, nil, refuse(http.StatusServiceUnavailable, "overloaded", message, cap(slots))
	}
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
