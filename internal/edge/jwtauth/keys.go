package jwtauth

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const (
	maxKeysBytes = 1 << 20
	maxKeys      = 100
	// RFC 7518 allows no weaker keys.
	minRSABits     = 2048
	minSecretBytes = 32
)

type algorithms = []jose.SignatureAlgorithm

var (
	rsaAlgorithms   = algorithms{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	hmacAlgorithms  = algorithms{jose.HS256, jose.HS384, jose.HS512}
	curveAlgorithms = map[string]algorithms{"P-256": {jose.ES256}, "P-384": {jose.ES384}, "P-521": {jose.ES512}}

	allAlgorithms = slices.Concat(
		rsaAlgorithms, hmacAlgorithms, algorithms{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA},
	)
)

var errNoKey = errors.New("it has no key to check signatures with; give a public RSA key of 2048 bits or more, " +
	"or an EC or Ed25519 one, as PEM, a JWK or a JWKS")

// algorithmsOf returns the algorithms that a key may be used with.
// One that is weak, private or for encryption has none.
func algorithmsOf(key jose.JSONWebKey) (allowed algorithms) {
	if key.Use != "" && key.Use != "sig" {
		return nil
	}
	switch material := key.Key.(type) {
	case *rsa.PublicKey:
		if material.N.BitLen() >= minRSABits {
			allowed = rsaAlgorithms
		}
	case *ecdsa.PublicKey:
		allowed = curveAlgorithms[material.Params().Name]
	case ed25519.PublicKey:
		allowed = algorithms{jose.EdDSA}
	case []byte:
		if len(material) >= minSecretBytes {
			allowed = hmacAlgorithms
		}
	}
	if key.Algorithm == "" {
		return allowed
	}
	if own := jose.SignatureAlgorithm(key.Algorithm); slices.Contains(allowed, own) {
		return algorithms{own}
	}
	return nil
}

// readKeys reads PEM, a JWK or a JWKS, and returns the keys in it that can be used.
func readKeys(from io.Reader) (keys []jose.JSONWebKey, err error) {
	text, err := io.ReadAll(io.LimitReader(from, maxKeysBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxKeysBytes {
		return nil, errors.New("it is larger than the limit of 1 MiB")
	}
	text = bytes.TrimSpace(bundle.DecodeText(text))
	if bytes.HasPrefix(text, []byte("{")) {
		keys, err = parseJSON(text)
	} else {
		keys, err = parsePEM(text)
	}
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key jose.JSONWebKey) bool { return algorithmsOf(key) == nil })
	if len(keys) == 0 {
		return nil, errNoKey
	}
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("it has more than the limit of %d keys", maxKeys)
	}
	return keys, nil
}

func parseJSON(text []byte) (keys []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		set.Keys = []json.RawMessage{text}
	}
	for _, encoded := range set.Keys {
		// A set may hold kinds of key that we do not know (RFC 7517, section 5).
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func parsePEM(text []byte) (keys []jose.JSONWebKey, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		key, err := publicKeyIn(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, jose.JSONWebKey{Key: key})
		if block.Type == "CERTIFICATE" {
			break // the rest of a chain are its issuers, whose keys sign no tokens
		}
	}
	return keys, nil
}

func publicKeyIn(block *pem.Block) (any, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("it has a %q, not a public key; "+
		"`openssl pkey -in PRIVATE.pem -pubout` prints one", block.Type)
}
