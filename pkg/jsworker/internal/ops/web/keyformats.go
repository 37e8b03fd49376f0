package web

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// Room for an RSA key of maxRSABits as a JWK. Checking a far larger key would take long.
const maxKeyData = 8 << 10

// montgomeryJWK is the JWK of an X25519 key, which go-jose lacks.
type montgomeryJWK struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	X     string `json:"x"`
	D     string `json:"d,omitempty"`
}

func init() {
	op.Register("crypto.importKey", importKey)
	op.Register("crypto.exportKey", exportKey)
}

func importKey(c *op.Call) (any, error) {
	family := c.String(0)
	format := c.String(1)
	info, err := checkedKey(family, format, c.Bytes(2))
	if err != nil {
		return nil, op.Errorf(
			"DataError",
			"The data is not a valid %s key in the format %q: %.200s",
			family,
			format,
			err,
		)
	}
	return info, nil
}

func checkedKey(family, format string, data []byte) (keyInfo, error) {
	if len(data) > maxKeyData {
		return keyInfo{}, fmt.Errorf("it is over the limit of %d bytes", maxKeyData)
	}
	key, err := parseKey(family, format, data)
	if err != nil {
		if bytes.Contains(data, []byte("-----BEGIN")) {
			err = errors.New("it is PEM; decode the base64 between its first and last lines")
		}
		return keyInfo{}, err
	}
	if found := familyOf(key); found != family {
		return keyInfo{}, fmt.Errorf("it is a key for %s", found)
	}
	public, ok := publicOf(key).(*rsa.PublicKey)
	if ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits) {
		return keyInfo{}, fmt.Errorf(
			"it has %d bits, and must have from %d to %d",
			public.N.BitLen(),
			minRSABits,
			maxRSABits,
		)
	}
	info, err := describeKey(key)
	private, ok := key.(privateKey)
	if ok && err == nil && format == "jwk" {
		// Reading it back works out the public half from the private one.
		again, err := parseMaterial(info.Material)
		if err != nil || !private.Equal(again) {
			return keyInfo{}, errors.New("its private and public parts do not match")
		}
	}
	return info, err
}

func parseKey(family, format string, data []byte) (any, error) {
	switch {
	case format == "spki":
		return x509.ParsePKIXPublicKey(withUncompressedPoint(family, data))
	case format == "pkcs8":
		return x509.ParsePKCS8PrivateKey(data)
	case format == "raw":
		return parseRawKey(family, data)
	case family == familyX25519:
		return parseMontgomeryJWK(data)
	}
	var jwk jose.JSONWebKey
	err := jwk.UnmarshalJSON(data)
	return jwk.Key, err
}

// withUncompressedPoint rewrites an SPKI whose point is compressed, which x509 does not read. It leaves any other.
func withUncompressedPoint(family string, spki []byte) []byte {
	var info struct {
		Algorithm asn1.RawValue
		Point     asn1.BitString
	}
	curve, curveErr := curveNamed(family)
	rest, err := asn1.Unmarshal(spki, &info)
	if curveErr != nil || err != nil || len(rest) > 0 {
		return spki
	}
	point := uncompressed(curve, info.Point.RightAlign())
	if len(point) == len(info.Point.Bytes) {
		return spki
	}
	info.Point = asn1.BitString{Bytes: point, BitLength: 8 * len(point)}
	rewritten, err := asn1.Marshal(info)
	if err != nil {
		return spki
	}
	return rewritten
}

func uncompressed(curve elliptic.Curve, point []byte) []byte {
	if x, y := elliptic.UnmarshalCompressed(curve, point); x != nil {
		return append([]byte{4}, joinScalars(curve, x, y)...)
	}
	return point
}

func parseRawKey(family string, data []byte) (any, error) {
	switch family {
	case familyX25519:
		return ecdh.X25519().NewPublicKey(data)
	case familyEd25519:
		if len(data) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("it has %d bytes, not %d", len(data), ed25519.PublicKeySize)
		}
		return ed25519.PublicKey(data), nil
	}
	curve, err := curveNamed(family)
	if err != nil {
		return nil, err
	}
	return ecdsa.ParseUncompressedPublicKey(curve, uncompressed(curve, data))
}

func parseMontgomeryJWK(data []byte) (any, error) {
	var jwk montgomeryJWK
	if err := json.Unmarshal(data, &jwk); err != nil {
		return nil, err
	}
	x, xErr := base64.RawURLEncoding.DecodeString(jwk.X)
	d, dErr := base64.RawURLEncoding.DecodeString(jwk.D)
	if jwk.Type != "OKP" || jwk.Curve != familyX25519 || xErr != nil || dErr != nil {
		return nil, errors.New(`it needs "kty": "OKP", "crv": "X25519", and "x" in base64url`)
	}
	if jwk.D == "" {
		return ecdh.X25519().NewPublicKey(x)
	}
	key, err := ecdh.X25519().NewPrivateKey(d)
	if err == nil && !bytes.Equal(key.PublicKey().Bytes(), x) {
		return nil, errors.New("its private and public parts do not match")
	}
	return key, err
}

func exportKey(c *op.Call) (any, error) {
	key, err := keyArgument(c, 0)
	if err != nil {
		return nil, err
	}
	format := c.String(1)
	_, private := key.(privateKey)
	switch {
	case format == "jwk":
		return toJWK(key), nil
	case format == "raw" && familyOf(key) == familyRSA:
		return nil, op.Errorf("NotSupportedError", `An RSA key is exported as "spki", "pkcs8" or "jwk", not "raw"`)
	case private != (format == "pkcs8"):
		return nil, op.Errorf(
			"InvalidAccessError",
			`A private key is exported as "pkcs8" or "jwk", and a public one as "spki", "raw" or "jwk"`,
		)
	case private:
		return x509.MarshalPKCS8PrivateKey(key)
	case format == "spki":
		return x509.MarshalPKIXPublicKey(key)
	}
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return key.Bytes()
	case *ecdh.PublicKey:
		return key.Bytes(), nil
	default:
		return []byte(key.(ed25519.PublicKey)), nil
	}
}

func toJWK(key any) any {
	public, ok := publicOf(key).(*ecdh.PublicKey)
	if !ok {
		return jose.JSONWebKey{Key: key}
	}
	jwk := montgomeryJWK{Type: "OKP", Curve: familyX25519, X: base64.RawURLEncoding.EncodeToString(public.Bytes())}
	if private, ok := key.(*ecdh.PrivateKey); ok {
		jwk.D = base64.RawURLEncoding.EncodeToString(private.Bytes())
	}
	return jwk
}
