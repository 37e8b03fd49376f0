package web

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"math/big"
	"slices"

	josecipher "github.com/go-jose/go-jose/v4/cipher"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const maxWrappedKey = 64 << 10

// One message for every cause, so that it tells nothing about the plaintext.
var errDecrypt = errors.New("the data cannot be decrypted: it was changed, or the key or the parameters are wrong")

func init() { register("crypto.aes", cryptAES) }

func cryptAES(c *op.Call) (any, error) {
	encrypt := c.Bool(1)
	data := c.Bytes(3)
	iv := c.Bytes(4)
	bits := c.Int(5)
	block, err := aes.NewCipher(c.Bytes(2))
	if err != nil {
		return nil, operationError("%v", err)
	}
	switch name := c.String(0); name {
	case "AES-CBC":
		return orOperationError(cryptCBC(block, encrypt, iv, data))
	case "AES-CTR":
		return orOperationError(cryptCTR(block, iv, bits, data))
	case "AES-GCM":
		return orOperationError(cryptGCM(block, encrypt, iv, bits, c.Bytes(6), data))
	case "AES-KW":
		return orOperationError(cryptKW(block, encrypt, data))
	default:
		return nil, op.Errorf("NotSupportedError", "%q is not a mode of AES", name)
	}
}

func cryptCBC(block cipher.Block, encrypt bool, iv, data []byte) ([]byte, error) {
	if len(iv) != aes.BlockSize {
		return nil, errors.New("the iv of AES-CBC must be 16 bytes long")
	}
	if encrypt {
		padding := aes.BlockSize - len(data)%aes.BlockSize
		out := slices.Concat(data, bytes.Repeat([]byte{byte(padding)}, padding))
		cipher.NewCBCEncrypter(block, iv).CryptBlocks(out, out)
		return out, nil
	}
	if len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return nil, errDecrypt
	}
	out := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(out, data)
	padding := int(out[len(out)-1])
	good := subtle.ConstantTimeLessOrEq(1, padding) & subtle.ConstantTimeLessOrEq(padding, aes.BlockSize)
	for i := 1; i <= aes.BlockSize; i++ {
		good &= subtle.ConstantTimeByteEq(out[len(out)-i], byte(padding)) | subtle.ConstantTimeLessOrEq(padding+1, i)
	}
	if good != 1 {
		return nil, errDecrypt
	}
	return out[:len(out)-padding], nil
}

// cryptCTR counts in the block's last bits only, where Go's CTR would carry into the nonce.
func cryptCTR(block cipher.Block, counter []byte, bits int, data []byte) ([]byte, error) {
	if len(counter) != aes.BlockSize || bits < 1 || bits > 128 {
		return nil, errors.New("AES-CTR needs a counter of 16 bytes, and a length from 1 to 128")
	}
	period := new(big.Int).Lsh(big.NewInt(1), uint(bits))
	blocks := big.NewInt(int64(len(data)+aes.BlockSize-1) / aes.BlockSize)
	if blocks.Cmp(period) > 0 {
		return nil, errors.New("the data is so long that the counter of AES-CTR would repeat")
	}
	start := new(big.Int).SetBytes(counter)
	count := new(big.Int).Mod(start, period)
	split := len(data)
	if untilWrap := new(big.Int).Sub(period, count); untilWrap.Cmp(blocks) < 0 {
		split = int(untilWrap.Int64()) * aes.BlockSize
	}
	out := make([]byte, len(data))
	cipher.NewCTR(block, counter).XORKeyStream(out, data[:split])
	wrapped := start.Sub(start, count).FillBytes(make([]byte, aes.BlockSize))
	cipher.NewCTR(block, wrapped).XORKeyStream(out[split:], data[split:])
	return out, nil
}

func cryptGCM(block cipher.Block, encrypt bool, iv []byte, tagBits int, additional, data []byte) ([]byte, error) {
	if !slices.Contains([]int{32, 64, 96, 104, 112, 120, 128}, tagBits) {
		return nil, errors.New("the tagLength of AES-GCM must be 32, 64, 96, 104, 112, 120 or 128")
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(iv))
	if err != nil {
		return nil, err
	}
	tagSize := tagBits / 8
	if encrypt {
		return gcm.Seal(nil, iv, data, additional)[:len(data)+tagSize], nil
	}
	if tagSize == gcm.Overhead() {
		if plain, err := gcm.Open(nil, iv, data, additional); err == nil {
			return plain, nil
		}
	} else if size := len(data) - tagSize; size >= 0 {
		// Go cannot open every short tag. GCM encrypts by XOR, so sealing the ciphertext
		// gives the plaintext, and sealing that gives the tag to expect.
		plain := gcm.Seal(nil, iv, data[:size], nil)[:size]
		if subtle.ConstantTimeCompare(gcm.Seal(nil, iv, plain, additional)[size:len(data)], data[size:]) == 1 {
			return plain, nil
		}
	}
	return nil, errDecrypt
}

func cryptKW(block cipher.Block, wrap bool, data []byte) ([]byte, error) {
	if len(data) < 16 || len(data)%8 != 0 || len(data) > maxWrappedKey {
		return nil, errors.New("AES-KW takes a multiple of 8 bytes, from 16 bytes to 64 KiB")
	}
	if wrap {
		return josecipher.KeyWrap(block, data)
	}
	if key, err := josecipher.KeyUnwrap(block, data); err == nil {
		return key, nil
	}
	return nil, errDecrypt
}
