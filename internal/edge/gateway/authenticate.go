package gateway

import (
	"errors"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
)

// authenticate refuses a request that lacks a valid token, if the function asks for one.
func (x *exchange) authenticate() *refusal.Refusal {
	if !x.version.Function.Manifest.VerifiesJWT() {
		return nil
	}
	// With two headers, the function might read the one that was not checked.
	given := x.via.headerValues("Authorization")
	if len(given) != 1 {
		return missingToken()
	}
	scheme, token, _ := strings.Cut(string(given[0]), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return missingToken()
	}
	err := x.gateway.options.JWT.Verify(strings.TrimSpace(token))
	if err == nil {
		return nil
	}
	if errors.Is(err, jwtauth.ErrKeysUnavailable) {
		r := refusal.New(503, "tokens cannot be checked")
		r.Retry = true
		r.Cause = err.Error()
		return r
	}
	x.version.Recorder.Log.Debug("token refused", "request", x.id.String(), "error", telemetry.Clip(err.Error()))
	r := refusal.New(401, "invalid bearer token")
	r.Challenge = `Bearer error="invalid_token"`
	return r
}

func missingToken() *refusal.Refusal {
	r := refusal.New(401, "missing bearer token")
	r.Challenge = "Bearer"
	return r
}
