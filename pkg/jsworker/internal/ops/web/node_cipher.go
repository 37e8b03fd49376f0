package web

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"math/big"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// The ciphers of node:crypto, which take their data in pieces. JavaScript holds what lies between the pieces.

const modeChaCha = "chacha20-poly1305"

func init() {
	register("cipher.blocks", cryptBlocks)
	register("cipher.stream", cryptStream)
	register("cipher.tag", authenticate)
}

// cryptBlocks takes whether to encrypt, a key, an iv for CBC or none for ECB, and whole blocks.
func cryptBlocks(c *op.Call) (any, error) {
	block, err := aes.NewCipher(c.Bytes(1))
	if err != nil {
		return nil, err
	}
	encrypt := c.Bool(0)
	iv := c.Bytes(2)
	data := c.Bytes(3)
	out := make([]byte, len(data))
	switch {
	case len(iv) > 0 && encrypt:
		cipher.NewCBCEncrypter(block, iv).CryptBlocks(out, data)
	case len(iv) > 0:
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(out, data)
	default:
		crypt := block.Decrypt
		if encrypt {
			crypt = block.Encrypt
		}
		for at := 0; at < len(data); at += aes.BlockSize {
			crypt(out[at:], data[at:])
		}
	}
	return out, nil
}

// cryptStream takes a mode, a key, an iv, how many bytes came before, and the next ones.
func cryptStream(c *op.Call) (any, error) {
	const chachaBlock = 64
	mode := c.String(0)
	offset := max(c.Int(3), 0)
	// The piece is put in its place within a block.
	skipped := offset % chachaBlock
	data := append(make([]byte, skipped, skipped+len(c.Bytes(4))), c.Bytes(4)...)
	if mode == modeChaCha {
		stream, err := chacha20.NewUnauthenticatedCipher(c.Bytes(1), c.Bytes(2))
		if err != nil {
			return nil, err
		}
		stream.SetCounter(uint32(1 + offset/chachaBlock))
		stream.XORKeyStream(data, data)
		return data[skipped:], nil
	}
	block, err := aes.NewCipher(c.Bytes(1))
	if err != nil {
		return nil, err
	}
	counter, bits, err := firstCounter(block, mode, c.Bytes(2))
	if err != nil {
		return nil, err
	}
	counting := counter[aes.BlockSize-bits/8:]
	count := new(big.Int).SetBytes(counting)
	count.Add(count, big.NewInt(int64((offset-skipped)/aes.BlockSize)))
	count.SetBit(count, bits, 0).FillBytes(counting)
	data, err = cryptCTR(block, counter, bits, data)
	if err != nil {
		return nil, err
	}
	return data[skipped:], nil
}

// firstCounter returns the block that CTR or GCM encrypts first, and in how many of its last bits it counts.
func firstCounter(block cipher.Block, mode string, iv []byte) (counter []byte, bits int, err error) {
	counter = make([]byte, aes.BlockSize)
	if mode == "ctr" {
		copy(counter, iv)
		return counter, 128, nil
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(iv))
	if err != nil {
		return nil, 0, err
	}
	// Sealing zeros gives the counter encrypted, however GCM derived it from the iv.
	block.Decrypt(counter, gcm.Seal(nil, iv, counter, nil))
	return counter, 32, nil
}

// authenticate takes a mode, a key, an iv, the additional data and all the plaintext, and returns their tag.
func authenticate(c *op.Call) (any, error) {
	iv := c.Bytes(2)
	plain := c.Bytes(4)
	sealer, err := newAEAD(c.String(0), c.Bytes(1), len(iv))
	if err != nil {
		return nil, err
	}
	if len(iv) != sealer.NonceSize() {
		return nil, errors.New("the iv has the wrong length")
	}
	return sealer.Seal(nil, iv, plain, c.Bytes(3))[len(plain):], nil
}

func newAEAD(mode string, key []byte, ivSize int) (cipher.AEAD, error) {
	if mode == modeChaCha {
		return chacha20poly1305.New(key)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithNonceSize(block, ivSize)
}
