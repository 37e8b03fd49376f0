package web

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"math/big"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// The signatures and the RSA encryption of node:crypto.

var nodeHashes = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384,
	"sha512": crypto.SHA512, "sha512-224": crypto.SHA512_224, "sha512-256": crypto.SHA512_256,
	"sha3-224": crypto.SHA3_224, "sha3-256": crypto.SHA3_256, "sha3-384": crypto.SHA3_384, "sha3-512": crypto.SHA3_512,
}

var errCannotSign = nodeError(
	"ERR_OSSL_EVP_OPERATION_NOT_SUPPORTED_FOR_THIS_KEYTYPE", "The operation is not supported for this type of key")

func init() {
	register("keys.sign", signForNode)
	register("keys.verify", verifyForNode)
	register("keys.crypt", cryptForNode)
}

// nodeMessage is a message with how its signature is written.
type nodeMessage struct {
	message
	joined bool // an ECDSA signature is its two numbers side by side, and not DER
}

// readNodeMessage takes a key, a hash's name, a digest, any length of salt as rsa.PSSOptions has it, and joined.
func readNodeMessage(c *op.Call) (m nodeMessage, err error) {
	m.key, err = keyArgument(c, 0)
	m.hash = nodeHashes[c.String(1)]
	m.data = c.Bytes(2)
	if c.Has(3) {
		m.pss = &rsa.PSSOptions{SaltLength: min(c.Int(3), maxRSABits)}
	}
	m.joined = c.Bool(4)
	return m, err
}

func signForNode(c *op.Call) (any, error) {
	m, err := readNodeMessage(c)
	if err != nil {
		return nil, err
	}
	switch key := m.key.(type) {
	case ed25519.PrivateKey:
		return ed25519.Sign(key, m.data), nil
	case *ecdsa.PrivateKey:
		if !m.joined {
			return ecdsa.SignASN1(rand.Reader, key, m.data)
		}
		r, s, err := ecdsa.Sign(rand.Reader, key, m.data)
		if err != nil {
			return nil, err
		}
		return joinScalars(key.Curve, r, s), nil
	case *rsa.PrivateKey:
		if m.pss != nil {
			return rsa.SignPSS(rand.Reader, key, m.hash, m.data, m.pss)
		}
		return rsa.SignPKCS1v15(nil, key, m.hash, m.data)
	}
	return nil, errCannotSign
}

func verifyForNode(c *op.Call) (any, error) {
	m, err := readNodeMessage(c)
	if err != nil {
		return nil, err
	}
	signature := c.Bytes(5)
	switch key := publicOf(m.key).(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, m.data, signature), nil
	case *ecdsa.PublicKey:
		if !m.joined {
			return ecdsa.VerifyASN1(key, m.data, signature), nil
		}
		size := scalarSize(key.Curve)
		if len(signature) != 2*size {
			return false, nil
		}
		r := new(big.Int).SetBytes(signature[:size])
		s := new(big.Int).SetBytes(signature[size:])
		return ecdsa.Verify(key, m.data, r, s), nil
	case *rsa.PublicKey:
		if m.pss != nil {
			return rsa.VerifyPSS(key, m.hash, m.data, signature, m.pss) == nil, nil
		}
		return rsa.VerifyPKCS1v15(key, m.hash, m.data, signature) == nil, nil
	}
	return nil, errCannotSign
}

// cryptForNode takes whether to encrypt, a key, data, and OAEP's hash and label. With no hash it pads as PKCS #1.
func cryptForNode(c *op.Call) (any, error) {
	key, err := keyArgument(c, 1)
	if err != nil {
		return nil, err
	}
	encrypt := c.Bool(0)
	data := c.Bytes(2)
	hash, isOAEP := nodeHashes[c.String(3)]
	public, isRSA := publicOf(key).(*rsa.PublicKey)
	private, isPrivate := key.(*rsa.PrivateKey)
	switch {
	case encrypt && isRSA && isOAEP:
		return rsa.EncryptOAEP(hash.New(), rand.Reader, public, data, c.Bytes(4))
	case encrypt && isRSA:
		return rsa.EncryptPKCS1v15(rand.Reader, public, data) //nolint:staticcheck // the caller's peer asks for it
	case isPrivate && isOAEP:
		plain, err := rsa.DecryptOAEP(hash.New(), nil, private, data, c.Bytes(4))
		if err != nil {
			return nil, nodeError("ERR_OSSL_RSA_OAEP_DECODING_ERROR", "%v", errDecrypt)
		}
		return plain, nil
	}
	return nil, errCannotSign
}
