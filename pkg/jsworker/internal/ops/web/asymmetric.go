package web

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/hex"
	"math/big"
	"slices"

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
		m.pss = &rsa.PSSOptions{SaltLength: min(c.Int(4), maxRSABits)}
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
			return orOperationError(signPSS(key, m.hash, m.data, m.pss.SaltLength))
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
		return ed25519.Verify(key, m.data, signature) && !hasSmallOrder(key) && !hasSmallOrder(signature[:32]), nil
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
			return verifyPSS(key, m.hash, m.data, signature, m.pss.SaltLength), nil
		}
		return rsa.VerifyPKCS1v15(key, m.hash, m.data, signature) == nil, nil
	}
	return nil, errWrongKey
}

// smallOrderPoints are the y of each point of Ed25519 whose order divides 8, in every way that it can be written.
var smallOrderPoints = []string{
	"0000000000000000000000000000000000000000000000000000000000000000",
	"0100000000000000000000000000000000000000000000000000000000000000",
	"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
	"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	"ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
	"edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
	"eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
}

// hasSmallOrder finds the points that WebCrypto refuses and Go does not: with one, a signature fits many messages.
func hasSmallOrder(point []byte) bool {
	y := slices.Clone(point)
	y[len(y)-1] &= 0x7f
	return slices.Contains(smallOrderPoints, hex.EncodeToString(y))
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
