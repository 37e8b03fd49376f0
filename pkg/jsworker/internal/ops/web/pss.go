package web

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/binary"
	"math/big"
	"slices"

	"filippo.io/bigmod"
)

// To crypto/rsa a salt length of 0 means any length, so RSA-PSS with no salt is done here.

func signPSS(key *rsa.PrivateKey, hash crypto.Hash, hashed []byte, saltLength int) ([]byte, error) {
	if saltLength != 0 {
		return rsa.SignPSS(rand.Reader, key, hash, hashed, &rsa.PSSOptions{SaltLength: saltLength})
	}
	encoded, err := encodeUnsalted(&key.PublicKey, hash, hashed)
	if err != nil {
		return nil, err
	}
	// Unlike math/big, bigmod takes the same time whatever the private exponent is.
	modulus, err := bigmod.NewModulus(key.N.Bytes())
	if err != nil {
		return nil, err
	}
	message, err := bigmod.NewNat().SetBytes(encoded, modulus)
	if err != nil {
		return nil, err
	}
	return bigmod.NewNat().Exp(message, key.D.Bytes(), modulus).Bytes(modulus), nil
}

func verifyPSS(key *rsa.PublicKey, hash crypto.Hash, hashed, signature []byte, saltLength int) bool {
	// With no salt length given, Go checks all else about the signature and the key.
	if rsa.VerifyPSS(key, hash, hashed, signature, &rsa.PSSOptions{SaltLength: saltLength}) != nil {
		return false
	}
	if saltLength != 0 {
		return true
	}
	encoded, err := encodeUnsalted(key, hash, hashed)
	opened := new(big.Int).Exp(new(big.Int).SetBytes(signature), big.NewInt(int64(key.E)), key.N)
	return err == nil && bytes.Equal(opened.Bytes(), bytes.TrimLeft(encoded, "\x00"))
}

// encodeUnsalted is EMSA-PSS-ENCODE of RFC 8017, section 9.1.1, with an empty salt.
func encodeUnsalted(key *rsa.PublicKey, hash crypto.Hash, hashed []byte) ([]byte, error) {
	bits := key.N.BitLen() - 1
	size := (bits + 7) / 8
	blockSize := size - hash.Size() - 1
	if blockSize < 1 {
		return nil, rsa.ErrMessageTooLong
	}
	seed := digest(hash, slices.Concat(make([]byte, 8), hashed))
	var block []byte
	for counter := uint32(0); len(block) < blockSize; counter++ {
		block = append(block, digest(hash, binary.BigEndian.AppendUint32(slices.Clone(seed), counter))...)
	}
	block = block[:blockSize]
	block[blockSize-1] ^= 1
	block[0] &= 0xff >> (8*size - bits)
	return slices.Concat(block, seed, []byte{0xbc}), nil
}
