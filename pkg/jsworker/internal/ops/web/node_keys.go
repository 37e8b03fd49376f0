package web

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// The key objects of node:crypto hold the same material as a CryptoKey, and come in more formats.

// maxKeyFile leaves room for a key among a chain of certificates.
const maxKeyFile = 64 << 10

// pemLabels has the label in PEM of each of Node's types of key, with "private" or "public".
var pemLabels = map[[2]string]string{
	{"pkcs8", "private"}: "PRIVATE KEY",
	{"pkcs1", "private"}: "RSA PRIVATE KEY",
	{"sec1", "private"}:  "EC PRIVATE KEY",
	{"spki", "public"}:   "PUBLIC KEY",
	{"pkcs1", "public"}:  "RSA PUBLIC KEY",
}

const encryptedLabel = "ENCRYPTED PRIVATE KEY"

// nodeKeyInfo is a keyInfo for a caller that did not say which family it expects.
type nodeKeyInfo struct {
	keyInfo
	Family string `json:"family"`
}

func init() {
	op.Register("keys.parse", parseNodeKey)
	op.Register("keys.export", exportNodeKey)
	op.Register("keys.describe", func(c *op.Call) (any, error) {
		key, err := keyArgument(c, 0)
		if err != nil {
			return nil, err
		}
		if onlyPublic := c.Bool(1); onlyPublic {
			key = publicOf(key)
		}
		return describeNodeKey(key)
	})
	op.Register("keys.generateRSA", func(c *op.Call) (any, error) {
		bits := c.Int(0)
		if bits < minRSABits || bits > maxGeneratedRSABits {
			const rule = "modulusLength must be from %d to %d"
			return nil, nodeError("ERR_OUT_OF_RANGE", rule, minRSABits, maxGeneratedRSABits)
		}
		return describePair(rsa.GenerateKey(rand.Reader, bits))
	})
}

func nodeError(code, format string, args ...any) error {
	return &op.Error{Message: fmt.Sprintf(format, args...), Properties: map[string]any{"code": code}}
}

func describeNodeKey(key any) (nodeKeyInfo, error) {
	info, err := describeKey(key)
	return nodeKeyInfo{info, familyOf(key)}, err
}

// keyRequest says how a key is encoded, and which half of it is wanted.
type keyRequest struct {
	data         []byte
	format, kind string // as Node's format and type
	private      bool
	passphrase   []byte // nil if none was given
}

func parseNodeKey(c *op.Call) (any, error) {
	request := keyRequest{data: c.Bytes(0), format: c.String(1), kind: c.String(2), private: c.Bool(3)}
	if c.Has(4) {
		request.passphrase = append([]byte{}, c.Bytes(4)...)
	}
	key, err := request.parse()
	if err == nil {
		key, err = request.half(key)
	}
	if _, described := errors.AsType[*op.Error](err); described {
		return nil, err
	}
	if err != nil {
		return nil, nodeError("ERR_OSSL_UNSUPPORTED", "The key cannot be read: %.200s", err)
	}
	return describeNodeKey(key)
}

func (r keyRequest) half(key any) (any, error) {
	_, private := key.(privateKey)
	public, isRSA := publicOf(key).(*rsa.PublicKey)
	switch {
	case isRSA && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits):
		return nil, fmt.Errorf("it has %d bits, and must have from %d to %d", public.N.BitLen(), minRSABits, maxRSABits)
	case !r.private:
		return publicOf(key), nil
	case !private:
		return nil, errors.New("it is a public key, and a private one is needed")
	}
	return key, nil
}

func (r keyRequest) parse() (any, error) {
	switch {
	case len(r.data) > maxKeyFile:
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxKeyFile)
	case r.format == "pem":
		return r.parsePEM()
	case r.format == "jwk":
		return parseAnyJWK(r.data)
	case r.format == "scalar":
		curve, err := curveNamed(r.kind)
		if err != nil {
			return nil, err
		}
		return ecdsa.ParseRawPrivateKey(curve, r.data)
	case r.kind == "pkcs8" && isEncryptedPKCS8(r.data):
		return r.parseDER(encryptedLabel, r.data)
	}
	key, err := r.parseDER(pemLabels[[2]string{r.kind, "private"}], r.data)
	if label := pemLabels[[2]string{r.kind, "public"}]; err != nil && label != "" {
		return r.parseDER(label, r.data)
	}
	return key, err
}

// parsePEM takes the first block that has what is wanted, since a file may also hold parameters or certificates.
func (r keyRequest) parsePEM() (any, error) {
	rest := []byte(strings.TrimPrefix(string(r.data), "\ufeff"))
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return nil, errors.New("it holds no such key in PEM")
		}
		isPublic := strings.HasSuffix(block.Type, "PUBLIC KEY") || block.Type == "CERTIFICATE"
		if block.Headers["DEK-Info"] != "" {
			return nil, errors.New("it is encrypted in the old way; convert it with `openssl pkcs8 -topk8`")
		}
		if strings.HasSuffix(block.Type, "PRIVATE KEY") || isPublic && !r.private {
			return r.parseDER(block.Type, block.Bytes)
		}
	}
}

func (r keyRequest) parseDER(label string, der []byte) (any, error) {
	if len(der) > maxKeyData {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxKeyData)
	}
	switch label {
	case "PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(der)
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(der)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(der)
	case encryptedLabel:
		return decryptPKCS8(der, r.passphrase)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("its type %q is not supported", label)
}

func parseAnyJWK(data []byte) (any, error) {
	var jwk montgomeryJWK
	if err := json.Unmarshal(data, &jwk); err != nil {
		return nil, err
	}
	family := jwk.Curve
	if jwk.Type == familyRSA {
		family = familyRSA
	}
	info, err := checkedKey(family, "jwk", data)
	if err != nil {
		return nil, nodeError("ERR_CRYPTO_INVALID_JWK", "Invalid JWK: %.200s", err)
	}
	return parseMaterial(info.Material)
}

// exportNodeKey takes a key, Node's type, whether PEM is wanted, and any cipher and passphrase.
func exportNodeKey(c *op.Call) (any, error) {
	key, err := keyArgument(c, 0)
	if err != nil {
		return nil, err
	}
	label, der, err := marshalKey(key, c.String(1))
	if err == nil && c.Has(3) {
		label = encryptedLabel
		der, err = encryptPKCS8(der, c.String(3), c.Bytes(4))
	}
	if err != nil || !c.Bool(2) {
		return der, err
	}
	return op.Text(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})), nil
}

func marshalKey(key any, kind string) (label string, der []byte, err error) {
	half := "public"
	if _, private := key.(privateKey); private {
		half = "private"
	}
	label = pemLabels[[2]string{kind, half}]
	rsaPrivate, isRSAPrivate := key.(*rsa.PrivateKey)
	rsaPublic, isRSAPublic := key.(*rsa.PublicKey)
	onCurve, isOnCurve := key.(*ecdsa.PrivateKey)
	switch {
	case label == "PRIVATE KEY":
		der, err = x509.MarshalPKCS8PrivateKey(key)
	case label == "PUBLIC KEY":
		der, err = x509.MarshalPKIXPublicKey(key)
	case kind == "pkcs1" && isRSAPrivate:
		der = x509.MarshalPKCS1PrivateKey(rsaPrivate)
	case kind == "pkcs1" && isRSAPublic:
		der = x509.MarshalPKCS1PublicKey(rsaPublic)
	case kind == "sec1" && isOnCurve:
		der, err = x509.MarshalECPrivateKey(onCurve)
	default:
		err = nodeError("ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", "A %s key of %s cannot be %q", half, familyOf(key), kind)
	}
	return label, der, err
}
