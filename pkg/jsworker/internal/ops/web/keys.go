package web

import (
	"context"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	minRSABits          = 1024
	maxRSABits          = 8192
	maxGeneratedRSABits = 4096
	maxParsedKeys       = 64
)

// A key's family is one of these, or the name of a NIST curve.
const (
	familyRSA     = "RSA"
	familyEd25519 = "Ed25519"
	familyX25519  = "X25519"
)

// keyInfo describes an asymmetric key to the prelude.
type keyInfo struct {
	Type string `json:"type"`
	// Material is the type, a colon, and the key's PKCS #8 or SPKI in base64. The
	// prelude holds it, so a key needs no handle and is freed with its CryptoKey.
	Material       string `json:"material"`
	ModulusLength  int    `json:"modulusLength,omitempty"`
	PublicExponent []byte `json:"publicExponent,omitempty"`
}

type privateKey interface {
	Public() crypto.PublicKey
	Equal(crypto.PrivateKey) bool
}

// Parsing an RSA key costs about as much as using it.
var parsedKeys = op.Local[map[string]any]{New: func(*op.Program) map[string]any { return map[string]any{} }}

// Making an RSA key takes seconds that no task is charged for, so the worker makes one at a time.
var rsaTurn = make(chan struct{}, 1)

func init() {
	op.RegisterAsync("crypto.generateRSA", generateRSA)
	op.Register("crypto.generateOnCurve", generateOnCurve)
}

func curveNamed(name string) (elliptic.Curve, error) {
	for _, curve := range []func() elliptic.Curve{elliptic.P256, elliptic.P384, elliptic.P521} {
		if curve().Params().Name == name {
			return curve(), nil
		}
	}
	return nil, op.Errorf("NotSupportedError", "%q is not a supported curve", name)
}

func publicOf(key any) any {
	if private, ok := key.(privateKey); ok {
		return private.Public()
	}
	return key
}

func familyOf(key any) string {
	switch public := publicOf(key).(type) {
	case *rsa.PublicKey:
		return familyRSA
	case *ecdsa.PublicKey:
		return public.Params().Name
	case ed25519.PublicKey:
		return familyEd25519
	case *ecdh.PublicKey:
		return fmt.Sprint(public.Curve())
	}
	return "an unknown algorithm"
}

func describeKey(key any) (info keyInfo, err error) {
	var der []byte
	if _, private := key.(privateKey); private {
		info.Type = "private"
		der, err = x509.MarshalPKCS8PrivateKey(key)
	} else {
		info.Type = "public"
		der, err = x509.MarshalPKIXPublicKey(key)
	}
	info.Material = info.Type + ":" + base64.StdEncoding.EncodeToString(der)
	if public, ok := publicOf(key).(*rsa.PublicKey); ok {
		info.ModulusLength = public.N.BitLen()
		info.PublicExponent = big.NewInt(int64(public.E)).Bytes()
	}
	return info, err
}

func parseMaterial(material string) (any, error) {
	kind, encoded, _ := strings.Cut(material, ":")
	der, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	if kind == "private" {
		return x509.ParsePKCS8PrivateKey(der)
	}
	return x509.ParsePKIXPublicKey(der)
}

// keyArgument returns the key whose material is argument i.
func keyArgument(c *op.Call, i int) (any, error) {
	cache := parsedKeys.Get(c)
	if key, ok := cache[string(c.Bytes(i))]; ok {
		return key, nil
	}
	key, err := parseMaterial(c.String(i))
	if err != nil {
		return nil, err
	}
	if len(cache) >= maxParsedKeys {
		clear(cache)
	}
	cache[c.String(i)] = key
	return key, nil
}

func describePair(key privateKey, err error) (any, error) {
	if err != nil {
		return nil, operationError("%v", err)
	}
	public, publicErr := describeKey(key.Public())
	private, privateErr := describeKey(key)
	return []keyInfo{public, private}, errors.Join(publicErr, privateErr)
}

func generateRSA(c *op.Call) (op.Work, error) {
	bits := c.Int(0)
	if bits < minRSABits || bits > maxGeneratedRSABits {
		return nil, operationError(
			"RSA keys are generated with a modulusLength from %d to %d",
			minRSABits,
			maxGeneratedRSABits,
		)
	}
	return func(ctx context.Context) (any, error) {
		select {
		case rsaTurn <- struct{}{}:
			defer func() { <-rsaTurn }()
			return describePair(rsa.GenerateKey(rand.Reader, bits))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, nil
}

func generateOnCurve(c *op.Call) (any, error) {
	switch family := c.String(0); family {
	case familyEd25519:
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return describePair(key, err)
	case familyX25519:
		return describePair(ecdh.X25519().GenerateKey(rand.Reader))
	default:
		curve, err := curveNamed(family)
		if err != nil {
			return nil, err
		}
		return describePair(ecdsa.GenerateKey(curve, rand.Reader))
	}
}
