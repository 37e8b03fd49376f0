package e2b

import (
	"context"
	"errors"
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/builder"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

var (
	errUnauthorized = errors.New("no key")
	errForbidden    = errors.New("not for this key")
	errNoRoute      = errors.New("no such route")
	errTooLarge     = errors.New("the body is too large")
	errNotOffered   = errors.New("not offered")
)

// failure is an error in E2B's shape. The SDKs read the status from its code.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// statusClientGone is nginx's, and only logs and metrics see it.
const statusClientGone = 499

var statuses = []struct {
	kind   error
	status int
}{
	{errUnauthorized, http.StatusUnauthorized},
	{builder.ErrBadLink, http.StatusUnauthorized},
	{errForbidden, http.StatusForbidden},
	{errNoRoute, http.StatusNotFound},
	{errTooLarge, http.StatusRequestEntityTooLarge},
	{errNotOffered, http.StatusNotImplemented},
	{api.ErrCeiling, http.StatusTooManyRequests},
	{api.ErrBusy, http.StatusServiceUnavailable},
	{sandbox.ErrInvalid, http.StatusBadRequest},
	{sandbox.ErrNotFound, http.StatusNotFound},
	{sandbox.ErrNoProcess, http.StatusNotFound},
	{sandbox.ErrNoSnapshot, http.StatusNotFound},
	{lookup.ErrNotFound, http.StatusNotFound},
	{templates.ErrNoTemplate, http.StatusNotFound},
	{fleet.ErrConflict, http.StatusConflict},
	{sandbox.ErrPaused, http.StatusConflict},
	{sandbox.ErrNotRunning, http.StatusConflict},
	{sandbox.ErrInUse, http.StatusConflict},
	{sandbox.ErrPidsLimit, http.StatusConflict},
	{context.Canceled, statusClientGone},
}

// failureOf keeps an error of no known kind for the log, since it may name the host's paths.
func (s *Server) failureOf(err error) failure {
	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return failure{Code: known.status, Message: err.Error()}
		}
	}
	s.options.Log.Error("a call failed", "error", err)
	return failure{Code: http.StatusInternalServerError, Message: "the server failed; its log says why"}
}

// notOffered is the route of a part of E2B that we lack.
func notOffered(what, instead string) func(*call) (reply, error) {
	return func(*call) (reply, error) {
		return reply{}, api.Errorf(errNotOffered, "this server does not offer %s; %s", what, instead)
	}
}

func noRoute(c *call) (reply, error) {
	return reply{}, api.Errorf(errNoRoute, "this server has no route %.16s %.200s", c.Method, c.URL.Path)
}
