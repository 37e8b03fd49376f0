package gateway

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// adminError is a failure as the admin API answers it.
type adminError struct {
	status int
	Text   string `json:"error"`
	// ID and Details say more of some.
	ID      string `json:"request_id,omitempty"`
	Details string `json:"details,omitempty"`
	Valid   *bool  `json:"valid,omitempty"`
}

func (e *adminError) Error() string { return strings.TrimSuffix(e.Text+": "+e.Details, ": ") }

func failf(status int, text string) error { return &adminError{status: status, Text: text} }

var errNotFound = failf(404, "not found")

// action returns what to answer with, as JSON.
type action func(*http.Request) (any, error)

// created is a result that is answered with 201.
type created struct{ functionInfo }

// Admin returns the admin API.
func (g *Gateway) Admin() http.Handler {
	mux := http.NewServeMux()
	for path, actions := range map[string]map[string]action{
		"/health":                    {"GET": func(*http.Request) (any, error) { return map[string]string{"status": "ok"}, nil }},
		"/metrics":                   {"GET": g.getMetrics},
		"/functions":                 {"GET": g.listFunctions, "POST": g.postFunction},
		"/functions/{name}":          {"GET": g.getFunction, "PUT": g.putFunction, "DELETE": g.deleteFunction},
		"/functions/{name}/reload":   {"POST": g.reloadFunction},
		"/functions/{name}/manifest": {"GET": g.getManifest},
		"/functions/{name}/pool":     {"GET": g.getPool, "PUT": g.putPool},
		"/routing":                   {"GET": g.getRouting, "PUT": g.putRouting},
		"/routing/validate":          {"POST": g.validateRouting},
	} {
		mux.HandleFunc("/_internal"+path, func(w http.ResponseWriter, r *http.Request) {
			act := actions[r.Method]
			if act == nil {
				w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(actions)), ", "))
				g.answer(w, r, nil, failf(405, "method not allowed"))
				return
			}
			result, err := act(r)
			g.answer(w, r, result, err)
		})
	}
	mux.HandleFunc("GET /metrics", g.servePrometheus)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { g.answer(w, r, nil, errNotFound) })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.authorize(r); err != nil {
			g.answer(w, r, nil, err)
			return
		}
		if limit := g.options.MaxRequestBody; limit > 0 {
			r.Body = http.MaxBytesReader(w, r.Body, limit)
		}
		mux.ServeHTTP(w, r)
	})
}

func (g *Gateway) authorize(r *http.Request) error {
	// Browsers set these on what a page sends, and a page can neither forge nor drop them.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header["Origin"] != nil || site != "" && site != "none" {
		return failf(403, "requests from web pages are refused")
	}
	key := r.Header.Get("X-API-Key")
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && key == "" {
		key = token // as Prometheus sends it
	}
	if key == "" {
		return failf(401, "missing X-API-Key header")
	}
	if subtle.ConstantTimeCompare([]byte(key), []byte(g.options.APIKey)) != 1 {
		return failf(401, "invalid API key")
	}
	return nil
}

func (g *Gateway) answer(w http.ResponseWriter, r *http.Request, result any, err error) {
	status := http.StatusOK
	if known, ok := errors.AsType[*adminError](err); ok {
		status, result = known.status, known
	} else if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status, result = 413, json.RawMessage(tooLarge(413, "request", over.Limit).body)
	} else if err != nil {
		// The caller holds the key, so unlike a function's client it is told the cause.
		failure := &adminError{Text: "internal_error", ID: newRequestID().uuid(), Details: err.Error()}
		g.log.Error("admin request failed", "method", r.Method, "path", r.URL.Path, "request_id", failure.ID, "error", clip(err.Error()))
		status, result = 500, failure
	} else if _, ok := result.(created); ok {
		status = http.StatusCreated
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result)
}

func readJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(trimText(body), into); err != nil {
		return &adminError{status: 400, Text: "invalid json body", Details: err.Error()}
	}
	return nil
}
