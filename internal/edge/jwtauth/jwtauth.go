// Package jwtauth checks JSON Web Tokens against the operator's keys:
//
//	keys, err := jwtauth.FromFile("public.pem")
//	verifier := &jwtauth.Verifier{Keys: keys, Issuer: "https://id.example"}
//	err = verifier.Verify(token)
package jwtauth

import (
	"errors"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// clockSkew is how far the issuer's clock may be from ours.
const clockSkew = 5 * time.Second

// ErrKeysUnavailable says that a token could not be judged. Any other error of Verify refuses it.
var ErrKeysUnavailable = errors.New("the keys for tokens are not available")

// Keys are what FromFile, FromURL and FromSecret return.
type Keys interface {
	// Reload reads them again. If that fails, those before stay in use.
	Reload() error
	// current returns them. It is told which one a token names, if any.
	current(keyID string) ([]jose.JSONWebKey, error)
}

// Verifier checks tokens. It is safe for concurrent use.
type Verifier struct {
	Keys      Keys
	Issuer    string   // empty for any
	Audiences []string // a token must have one of them; empty for any
}

// Verify checks a token's signature, its times, and its issuer and audience. It must have an expiry.
func (v *Verifier) Verify(text string) error {
	token, err := jwt.ParseSigned(text, allAlgorithms)
	if err != nil {
		return err
	}
	claims, err := v.signedClaims(token)
	if err != nil {
		return err
	}
	if claims.Expiry == nil {
		return errors.New("the token has no exp")
	}
	claims.IssuedAt = nil // RFC 7519 sets no rule for it
	return claims.ValidateWithLeeway(jwt.Expected{Issuer: v.Issuer, AnyAudience: v.Audiences}, clockSkew)
}

// signedClaims returns a token's claims if one of the keys signed them. The key decides the
// algorithm. A key or a URL in the token's own header counts for nothing.
func (v *Verifier) signedClaims(token *jwt.JSONWebToken) (claims jwt.Claims, err error) {
	header := token.Headers[0]
	keys, err := v.Keys.current(header.KeyID)
	if err != nil {
		return claims, err
	}
	algorithm := jose.SignatureAlgorithm(header.Algorithm)
	err = errors.New("no key has the token's kid and alg")
	for _, key := range keys {
		if !mayBeNamed(key, header.KeyID) || !slices.Contains(algorithmsOf(key), algorithm) {
			continue
		}
		err = token.Claims(key.Key, &claims)
		if err == nil {
			break
		}
	}
	return claims, err
}

// mayBeNamed says whether a token with that kid may mean the key. Either of them may have none.
func mayBeNamed(key jose.JSONWebKey, keyID string) bool {
	return keyID == "" || key.KeyID == "" || key.KeyID == keyID
}
