package node

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"crypto/subtle"
	"encoding"
	"hash"
	"hash/crc32"
	"maps"
	"slices"

	"golang.org/x/crypto/scrypt"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// The limits of scrypt. Its memory is outside the heap limit, and its work cannot be interrupted.
const (
	maxScryptMemory = 128 << 20 // what OWASP advises: N = 2¹⁷, r = 8
	maxScryptWork   = 256 << 20 // memory times p
	maxScryptBytes  = 64 << 10  // of the salt, of the key, and of r times p blocks
)

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384,
	"sha512": sha512.New, "sha512-224": sha512.New512_224, "sha512-256": sha512.New512_256,
	"sha3-224": func() hash.Hash { return sha3.New224() }, "sha3-256": func() hash.Hash { return sha3.New256() },
	"sha3-384": func() hash.Hash { return sha3.New384() }, "sha3-512": func() hash.Hash { return sha3.New512() },
}

func registerWithHash(name string, f func(func() hash.Hash, *op.Call) (any, error)) {
	op.Register(name, func(c *op.Call) (any, error) {
		create := hashes[c.String(0)]
		if create == nil {
			return nil, op.Errorf("Error", "Digest method not supported")
		}
		return f(create, c)
	})
}

func init() {
	op.Register("hash.names", func(*op.Call) (any, error) { return slices.Sorted(maps.Keys(hashes)), nil })
	registerWithHash("hash.update", updateHash)
	registerWithHash("hash.hmac", func(create func() hash.Hash, c *op.Call) (any, error) {
		mac := hmac.New(create, c.Bytes(1))
		mac.Write(c.Bytes(2))
		return mac.Sum(nil), nil
	})
	op.Register("hash.crc32", func(c *op.Call) (any, error) {
		return int64(crc32.Update(uint32(c.Int(1)), crc32.IEEETable, c.Bytes(0))), nil
	})
	op.Register(
		"hash.equal",
		func(c *op.Call) (any, error) { return subtle.ConstantTimeCompare(c.Bytes(0), c.Bytes(1)) == 1, nil },
	)
	op.Register("hash.scrypt", deriveScrypt)
}

// updateHash takes a state and more data, and returns the next state or the digest.
// JavaScript holds the state, so a hash that is never finished leaves nothing behind.
func updateHash(create func() hash.Hash, c *op.Call) (any, error) {
	running := create()
	if c.Has(1) {
		if err := running.(encoding.BinaryUnmarshaler).UnmarshalBinary(c.Bytes(1)); err != nil {
			return nil, err
		}
	}
	running.Write(c.Bytes(2))
	if finish := c.Bool(3); finish {
		return running.Sum(nil), nil
	}
	return running.(encoding.BinaryMarshaler).MarshalBinary()
}

func deriveScrypt(c *op.Call) (any, error) {
	size := c.Int(2)
	cost := c.Int(3)
	blockSize := c.Int(4)
	lanes := c.Int(5)
	block := 128 * float64(blockSize)
	memory := block * float64(cost)
	if size < 0 || max(size, len(c.Bytes(1))) > maxScryptBytes || blockSize < 1 || lanes < 1 ||
		memory > min(
			maxScryptMemory,
			c.Float(6),
		) || memory*float64(lanes) > maxScryptWork || block*float64(lanes) > maxScryptBytes {
		return nil, badScrypt(
			"128·N·r must be within maxmem and 128 MiB, 128·N·r·p within 256 MiB, " +
				"r·p at most 512, and the salt and key at most 64 KiB",
		)
	}
	key, err := scrypt.Key(c.Bytes(0), c.Bytes(1), cost, blockSize, lanes, max(size, 1))
	if err != nil {
		return nil, badScrypt(err.Error())
	}
	return key[:size], nil
}

func badScrypt(why string) error {
	return &op.Error{
		Name:       "RangeError",
		Message:    "Invalid scrypt params: " + why,
		Properties: map[string]any{"code": "ERR_CRYPTO_INVALID_SCRYPT_PARAMS"},
	}
}
