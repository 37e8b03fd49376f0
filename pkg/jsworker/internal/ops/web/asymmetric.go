package web

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"math/big"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

var errWrongKey = op.Errorf("InvalidAccessError", "The key is of the wrong type for this operation")

func init() {
	register("crypto.sign", sign)
	register("crypto.verify", verify)
	register("crypto.oaep", cryptOAEP)
	register("crypto.agree", agree)
}

// message is what sign and verify share.
type message struct {
	key  any
	hash crypto.Hash
	data []byte          // the digest, except for Ed25519
	pss  *rsa.PSSOptions // for RSA-PSS
}

func readMessage(c *op.Call) (m message, err error) {
	name := c.String(0)
	m.key, err = keyArgument(c, 1)
	if err != nil {
		return m, err
	}
	m.data = c.Bytes(2)
	if name == familyEd25519 {
		return m, nil
	}
	m.hash, err = hashNamed(c.String(3))
	if err != nil {
		return m, err
	}
	m.data = digest(m.hash, m.data)
	if name == "RSA-PSS" {
		// To Go, 0 means any length.
		m.pss = (&rsa.PSSOptions{SaltLength: min(c.Int(4), maxRSABits)})
		if m.pss.SaltLength < 1 {
			return m, op.Errorf(
				"NotSupportedError",
				"RSA-PSS needs a saltLength of at least 1; the usual one is the hash's size, %d",
				m.hash.Size(),
			)
		}
	}
	return m, nil
}

func scalarSize(curve elliptic.Curve) int { return (curve.Params().BitSize + 7) / 8 }

func joinScalars(curve elliptic.Curve, first, second *big.Int) []byte {
	size := scalarSize(curve)
	joined := make([]byte, 2*size)
	first.FillBytes(joined[:size])
	second.FillBytes(joined[size:])
	return joined
}

func sign(c *op.Call) (any, error) {
	m, err := readMessage(c)
	if err != nil {
		return nil, err
	}
	switch key := m.key.(type) {
	case ed25519.PrivateKey:
		return ed25519.Sign(key, m.data), nil
	case *ecdsa.PrivateKey:
		r, s, err := ecdsa.Sign(rand.Reader, key, m.data)
		if err != nil {
			return nil, operationError("%v", err)
		}
		return joinScalars(key.Curve, r, s), nil
	case *rsa.PrivateKey:
		if m.pss != nil {
			return orOperationError(rsa.SignPSS(rand.Reader, key, m.hash, m.data, m.pss))
		}
		return orOperationError(rsa.SignPKCS1v15(nil, key, m.hash, m.data))
	}
	return nil, errWrongKey
}

func verify(c *op.Call) (any, error) {
	m, err := readMessage(c)
	if err != nil {
		return nil, err
	}
	signature := c.Bytes(5)
	switch key := m.key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, m.data, signature), nil
	case *ecdsa.PublicKey:
		size := scalarSize(key.Curve)
		return len(signature) == 2*size &&
			ecdsa.Verify(
				key,
				m.data,
				new(big.Int).SetBytes(signature[:size]),
				new(big.Int).SetBytes(signature[size:]),
			), nil
	case *rsa.PublicKey:
		if m.pss != nil {
			return rsa.VerifyPSS(key, m.hash, m.data, signature, m.pss) == nil, nil
		}
		return rsa.VerifyPKCS1v15(key, m.hash, m.data, signature) == nil, nil
	}
	return nil, errWrongKey
}

func cryptOAEP(c *op.Call) (any, error) {
	key, err := keyArgument(c, 1)
	if err != nil {
		return nil, err
	}
	hash, err := hashNamed(c.String(3))
	if err != nil {
		return nil, err
	}
	encrypt := c.Bool(0)
	data := c.Bytes(2)
	label := c.Bytes(4)
	public, ok := key.(*rsa.PublicKey)
	if ok && encrypt {
		return orOperationError(rsa.EncryptOAEP(hash.New(), rand.Reader, public, data, label))
	}
	private, ok := key.(*rsa.PrivateKey)
	if ok && !encrypt {
		return orOperationError(rsa.DecryptOAEP(hash.New(), nil, private, data, label))
	}
	return nil, errWrongKey
}

func agree(c *op.Call) (any, error) {
	private, err := agreementKey[*ecdh.PrivateKey](c, 0)
	if err != nil {
		return nil, err
	}
	public, err := agreementKey[*ecdh.PublicKey](c, 1)
	if err != nil {
		return nil, err
	}
	return orOperationError(private.ECDH(public))
}

// agreementKey converts a key on a NIST curve, which x509 parses as one for ECDSA.
func agreementKey[Key *ecdh.PrivateKey | *ecdh.PublicKey](c *op.Call, i int) (Key, error) {
	key, err := keyArgument(c, i)
	if err != nil {
		return nil, err
	}
	switch key := key.(type) {
	case Key:
		return key, nil
	case interface{ ECDH() (Key, error) }:
		return key.ECDH()
	}
	return nil, errWrongKey
}
