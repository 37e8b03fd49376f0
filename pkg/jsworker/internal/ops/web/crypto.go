package web

import (
	"crypto"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	_ "crypto/sha1" // each registers itself with crypto.Hash
	_ "crypto/sha256"
	_ "crypto/sha512"
	"fmt"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	maxRandomBytes = 65536
	// Iterations times blocks of output. OWASP advises up to 1,400,000, for SHA-1.
	maxPBKDF2Work  = 3_000_000
	maxPBKDF2Bytes = 65536
)

func init() {
	op.Register("crypto.random", randomBytes)
	op.Register("crypto.randomUUID", randomUUID)
	registerWithHash(
		"crypto.digest",
		func(c *op.Call, hash crypto.Hash) (any, error) { return digest(hash, c.Bytes(1)), nil },
	)
	registerWithHash(
		"crypto.hmac",
		func(c *op.Call, hash crypto.Hash) (any, error) { return mac(hash, c.Bytes(1), c.Bytes(2)), nil },
	)
	registerWithHash("crypto.verifyHMAC", func(c *op.Call, hash crypto.Hash) (any, error) {
		return hmac.Equal(mac(hash, c.Bytes(1), c.Bytes(2)), c.Bytes(3)), nil
	})
	registerWithHash("crypto.hkdf", deriveHKDF)
	registerWithHash("crypto.pbkdf2", derivePBKDF2)
}

func operationError(format string, args ...any) error {
	return op.Errorf("OperationError", format, args...)
}

// orOperationError passes on a result of Go's crypto packages.
func orOperationError(result []byte, err error) (any, error) {
	if err != nil {
		return nil, operationError("%v", err)
	}
	return result, nil
}

func hashNamed(name string) (crypto.Hash, error) {
	for _, hash := range []crypto.Hash{crypto.SHA256, crypto.SHA1, crypto.SHA384, crypto.SHA512} {
		if hash.String() == name {
			return hash, nil
		}
	}
	return 0, op.Errorf("NotSupportedError", "The hash %q is not supported", name)
}

// registerWithHash adds an op whose first argument names a hash.
func registerWithHash(name string, f func(*op.Call, crypto.Hash) (any, error)) {
	register(name, func(c *op.Call) (any, error) {
		hash, err := hashNamed(c.String(0))
		if err != nil {
			return nil, err
		}
		return f(c, hash)
	})
}

func randomBytes(c *op.Call) (any, error) {
	size := c.Int(0)
	if size < 0 || size > maxRandomBytes {
		return nil, operationError("At most %d random bytes are made at a time", maxRandomBytes)
	}
	data := make([]byte, size)
	rand.Read(data)
	return data, nil
}

func randomUUID(*op.Call) (any, error) {
	var id [16]byte
	rand.Read(id[:])
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
}

func digest(hash crypto.Hash, data []byte) []byte {
	state := hash.New()
	state.Write(data)
	return state.Sum(nil)
}

func mac(hash crypto.Hash, key, data []byte) []byte {
	state := hmac.New(hash.New, key)
	state.Write(data)
	return state.Sum(nil)
}

func deriveHKDF(c *op.Call, hash crypto.Hash) (any, error) {
	// The info is hashed again for each of up to 255 blocks.
	const maxInfo = 1 << 20
	key := c.Bytes(1)
	salt := c.Bytes(2)
	info := c.Bytes(3)
	size := max(c.Int(4), 0)
	if len(info) > maxInfo {
		return nil, operationError("The info of HKDF is over the limit of %d bytes", maxInfo)
	}
	return orOperationError(hkdf.Key(hash.New, key, salt, string(info), size))
}

func derivePBKDF2(c *op.Call, hash crypto.Hash) (any, error) {
	// The salt is hashed again for each block.
	const maxSalt = 64 << 10
	password := c.String(1)
	salt := c.Bytes(2)
	iterations := c.Int(3)
	size := c.Int(4)
	switch blocks := (size + hash.Size() - 1) / hash.Size(); {
	case iterations < 1:
		return nil, operationError("PBKDF2 needs at least 1 iteration")
	case size <= 0:
		return []byte{}, nil
	case size > maxPBKDF2Bytes || len(salt) > maxSalt:
		return nil, operationError(
			"PBKDF2 takes a salt of at most %d bytes, and derives at most %d",
			maxSalt,
			maxPBKDF2Bytes,
		)
	case iterations > maxPBKDF2Work/blocks:
		return nil, op.Errorf(
			"NotSupportedError",
			"PBKDF2 is limited to %d iterations for %d bytes of %s",
			maxPBKDF2Work/blocks,
			size,
			hash,
		)
	}
	return orOperationError(pbkdf2.Key(hash.New, password, salt, iterations, size))
}
