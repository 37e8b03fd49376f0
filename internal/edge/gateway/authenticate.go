package gateway

import (
	"errors"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
	"github.com/valyala/fasthttp"
)

var errNoJWTKey = &adminError{
	status: 400, Text: "auth.verifyJwt needs a key",
	Details: "start the gateway with --jwt-key-path, --jwt-jwks-url or --jwt-secret",
}

// checkProtection refuses a function that asks for tokens to be checked, if the gateway has no key to do that with.
func (g *Gateway) checkProtection(d *deployment) error {
	if d.loaded.Manifest.VerifiesJWT() && g.options.JWT == nil {
		return errNoJWTKey
	}
	return nil
}

// authenticate refuses a request that lacks a valid token, if the function asks for one.
func (x *exchange) authenticate() *refusal {
	if !x.version.loaded.Manifest.VerifiesJWT() {
		return nil
	}
	// With two headers, the function might read the one that was not checked.
	given := x.ctx.Request.Header.PeekAll(fasthttp.HeaderAuthorization)
	if len(given) != 1 {
		return missingToken()
	}
	scheme, token, _ := strings.Cut(string(given[0]), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return missingToken()
	}
	err := x.version.gateway.options.JWT.Verify(strings.TrimSpace(token))
	if err == nil {
		return nil
	}
	if errors.Is(err, jwtauth.ErrKeysUnavailable) {
		r := refuse(503, "tokens cannot be checked")
		r.retry, r.cause = true, err.Error()
		return r
	}
	x.version.function.log.Debug("token refused", "request", x.id.String(), "error", clip(err.Error()))
	r := refuse(401, "invalid bearer token")
	r.challenge = `Bearer error="invalid_token"`
	return r
}

func missingToken() *refusal {
	r := refuse(401, "missing bearer token")
	r.challenge = "Bearer"
	return r
}
