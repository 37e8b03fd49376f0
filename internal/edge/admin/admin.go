// Package admin is the admin API of a gateway: the routes that deploy functions, set the table of
// hosts and show metrics, and the key that guards them.
package admin

import (
	"bytes"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// API is the admin API, and what it acts on.
type API struct {
	Functions *deploy.Registry
	Router    *routing.Router
	Log       *slog.Logger
	// Each of Keys opens every route.
	Keys []string
	// MaxBundleBytes bounds a request's body. Zero means no limit.
	MaxBundleBytes int64

	// These are only shown.
	V8Version   string
	Started     time.Time
	Connections func() int64
	Front       *telemetry.Recorder // has the requests that reached no function
}

// apiError is a failure as the admin API answers it.
type apiError struct {
	status int
	Text   string `json:"error"`
	// ID and Details say more of some.
	ID      string `json:"request_id,omitempty"`
	Details string `json:"details,omitempty"`
	Valid   *bool  `json:"valid,omitempty"`
}

func (e *apiError) Error() string { return strings.TrimSuffix(e.Text+": "+e.Details, ": ") }

func fail(status int, text string) error { return &apiError{status: status, Text: text} }

func invalidJSON(details string) error {
	return &apiError{status: 400, Text: "invalid json body", Details: details}
}

// action returns what to answer with, as JSON, or else an http.Handler that answers.
type action func(*http.Request) (any, error)

// created is a result that is answered with 201.
type created struct{ FunctionInfo }

// routes returns the actions beneath /_internal, by path and method.
func (api *API) routes() map[string]map[string]action {
	return map[string]map[string]action{
		"/health":    {"GET": getHealth},
		"/metrics":   {"GET": api.getMetrics},
		"/functions": {"GET": api.listFunctions, "POST": api.postFunction},
		"/functions/{name}": {
			"GET":    api.showing(api.getFunction),
			"PUT":    named(api.putFunction),
			"DELETE": named(api.deleteFunction),
		},
		"/functions/{name}/reload":             {"POST": named(api.reloadFunction)},
		"/functions/{name}/manifest":           {"GET": api.showing(getManifest)},
		"/functions/{name}/pool":               {"GET": api.showing(getPool), "PUT": named(api.putPool)},
		"/functions/{name}/logs":               {"GET": api.showing(api.getLogs)},
		"/functions/{name}/versions":           {"GET": named(api.listVersions)},
		"/functions/{name}/rollback":           {"POST": named(api.rollBack)},
		"/functions/{name}/secrets":            {"GET": named(api.listSecrets), "PATCH": named(api.patchSecrets)},
		"/functions/{name}/secrets/{variable}": {"DELETE": named(api.deleteSecret)},
		"/routing":                             {"GET": api.getRouting, "PUT": api.putRouting},
		"/routing/validate":                    {"POST": validateRouting},
	}
}

func getHealth(*http.Request) (any, error) { return map[string]string{"status": "ok"}, nil }

// Handler serves the API.
func (api *API) Handler() http.Handler {
	mux := http.NewServeMux()
	for path, actions := range api.routes() {
		mux.HandleFunc("/_internal"+path, func(w http.ResponseWriter, r *http.Request) {
			act := actions[r.Method]
			if act == nil {
				w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(actions)), ", "))
				api.answer(w, r, nil, fail(405, "method not allowed"))
				return
			}
			result, err := act(r)
			api.answer(w, r, result, err)
		})
	}
	mux.Handle("GET /metrics", api.prometheusHandler())
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { api.answer(w, r, nil, deploy.ErrNotFound) })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := api.authorize(r); err != nil {
			api.answer(w, r, nil, err)
			return
		}
		if limit := api.MaxBundleBytes; limit > 0 {
			if r.ContentLength > limit {
				api.answer(w, r, nil, &http.MaxBytesError{Limit: limit})
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, limit)
		}
		mux.ServeHTTP(w, r)
	})
}

func (api *API) authorize(r *http.Request) error {
	// Browsers set these on what a page sends, and a page can neither forge nor drop them.
	site := r.Header.Get("Sec-Fetch-Site")
	if r.Header["Origin"] != nil || site != "" && site != "none" {
		return fail(403, "requests from web pages are refused")
	}
	key := r.Header.Get("X-API-Key")
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if isBearer && key == "" {
		key = token // as Prometheus sends it
	}
	if key == "" {
		return fail(401, "missing X-API-Key header")
	}
	matches := func(good string) bool { return subtle.ConstantTimeCompare([]byte(key), []byte(good)) == 1 }
	if !slices.ContainsFunc(api.Keys, matches) {
		return fail(401, "invalid API key")
	}
	return nil
}

func (api *API) answer(w http.ResponseWriter, r *http.Request, result any, err error) {
	w.Header().Set("Cache-Control", "no-store")
	if handler, ok := result.(http.Handler); ok {
		handler.ServeHTTP(w, r)
		return
	}
	status := http.StatusOK
	if err != nil {
		status, result = api.explain(r, err)
	} else if _, ok := result.(created); ok {
		status = http.StatusCreated
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result)
}

// explain finds the answer for an action that failed.
func (api *API) explain(r *http.Request, err error) (status int, body any) {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known.status, known
	}
	if rejection, ok := errors.AsType[*deploy.Rejection](err); ok {
		status = 400
		if rejection.BadSignature {
			status = 401
		}
		return status, &apiError{Text: rejection.Reason, Details: rejection.Details}
	}
	if errors.Is(err, deploy.ErrNotFound) || errors.Is(err, deploy.ErrNoSecret) {
		return 404, &apiError{Text: err.Error()}
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return 413, json.RawMessage(refusal.RequestTooLarge(over.Limit).Body)
	}
	id := workerpool.NewRequestID().UUID()
	api.Log.Error("admin request failed",
		"method", r.Method, "path", r.URL.Path, "request_id", id, "error", telemetry.Clip(err.Error()))
	// The caller holds the key, so unlike a function's client it is told the cause.
	return 500, &apiError{Text: "internal_error", ID: id, Details: err.Error()}
}

// isOn says whether a request's query has a switch, as in ?follow or ?follow=1.
func isOn(r *http.Request, name string) bool {
	query := r.URL.Query()
	return query.Has(name) && query.Get(name) != "0" && query.Get(name) != "false"
}

func readJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimSpace(bundle.DecodeText(body)), into); err != nil {
		return invalidJSON(err.Error())
	}
	return nil
}
