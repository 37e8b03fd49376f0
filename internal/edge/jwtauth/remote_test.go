package jwtauth

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// issuer answers every request with its JWKS, and fails while it has none.
type issuer struct {
	jwks    string
	fetches int
}

func (i *issuer) RoundTrip(*http.Request) (*http.Response, error) {
	i.fetches++
	if i.jwks == "" {
		return nil, errors.New("it is down")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(i.jwks))}, nil
}

// newIssuersKey returns a JWK, and a token that names it.
func newIssuersKey(id string) (jwk, token string) {
	key := jose.JSONWebKey{Key: newECKey(), KeyID: id}
	return asJWK(key.Public()), validToken(jose.ES256, key)
}

func TestAJWKSFollowsItsIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldKey, oldToken := newIssuersKey("old")
		newKey, newToken := newIssuersKey("new")
		server := &issuer{jwks: asJWKS(oldKey)}
		v := &Verifier{Keys: must(FromURL("https://id.test/jwks", server))}
		check := func(what, token string, valid bool, fetches int) {
			t.Helper()
			err := v.Verify(token)
			if (err == nil) != valid || server.fetches != fetches {
				t.Errorf("%s: %v after %d fetches", what, err, server.fetches)
			}
		}
		check("at first", oldToken, true, 1)
		server.jwks = asJWKS(oldKey, newKey)
		check("an unknown key, just after a fetch", newToken, false, 1)
		time.Sleep(fetchPause)
		check("a known key", oldToken, true, 1)
		check("a key that was added", newToken, true, 2)

		server.jwks = asJWKS(newKey)
		time.Sleep(freshFor)
		check("a key that was withdrawn", oldToken, false, 3)

		server.jwks = ""
		time.Sleep(freshFor)
		check("in a short outage", newToken, true, 4)
		time.Sleep(usableFor)
		if err := v.Verify(newToken); !errors.Is(err, ErrKeysUnavailable) {
			t.Errorf("in a long outage: %v", err)
		}
		server.jwks = asJWKS(newKey)
		time.Sleep(fetchPause)
		check("after the outage", newToken, true, 6)
	})
}

func TestAJWKSThatOthersCouldReadOrChangeGivesNoKey(t *testing.T) {
	published := &issuer{jwks: asJWKS(asJWK(jose.JSONWebKey{Key: []byte(testSecret)}))}
	v := &Verifier{Keys: must(FromURL("https://id.test/jwks", published))}
	if v.Verify(validToken(jose.HS256, []byte(testSecret))) == nil {
		t.Error("a published secret was used")
	}
	for address, accepted := range map[string]bool{
		"http://id.test/jwks": false, "id.test/jwks": false, "file:///jwks": false, "https://": false,
		"http://127.0.0.1:1/jwks": true, "http://localhost/jwks": true,
	} {
		if _, err := FromURL(address, published); (err == nil) != accepted {
			t.Errorf("%s: %v", address, err)
		}
	}
}
