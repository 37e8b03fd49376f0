package web

import (
	"crypto"
	"crypto/aes"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
)

// Private keys that are encrypted as OpenSSL does by default: RFC 8018's PBES2, with PBKDF2 and AES-CBC.

var (
	oidPBES2      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	oidPBKDF2     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidHMACSHA256 = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
	// pbkdf2Hashes is by the OID of the HMAC, which may be left out.
	pbkdf2Hashes = map[string]crypto.Hash{
		"": crypto.SHA1, "1.2.840.113549.2.7": crypto.SHA1, oidHMACSHA256.String(): crypto.SHA256,
		"1.2.840.113549.2.11": crypto.SHA512,
	}
	keyCiphers = map[string]struct {
		oid  asn1.ObjectIdentifier
		size int
	}{
		"aes-128-cbc": {asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 2}, 16},
		"aes-192-cbc": {asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 22}, 24},
		"aes-256-cbc": {asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 42}, 32},
	}
)

type encryptedPKCS8 struct {
	Algorithm struct {
		ID    asn1.ObjectIdentifier
		PBES2 struct {
			Derivation struct {
				ID     asn1.ObjectIdentifier
				PBKDF2 struct {
					Salt       []byte
					Iterations int
					KeySize    int                      `asn1:"optional"`
					HMAC       pkix.AlgorithmIdentifier `asn1:"optional"`
				}
			}
			Cipher struct {
				ID asn1.ObjectIdentifier
				IV []byte
			}
		}
	}
	Data []byte
}

func isEncryptedPKCS8(der []byte) bool {
	var outline struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	_, err := asn1.Unmarshal(der, &outline)
	return err == nil
}

var errKeyEncryption = errors.New("only PBKDF2 with AES-CBC is supported for the encryption of a key")

func (e *encryptedPKCS8) crypt(encrypt bool, passphrase, data []byte) ([]byte, error) {
	scheme := e.Algorithm.PBES2
	derivation := scheme.Derivation.PBKDF2
	hash, knownHash := pbkdf2Hashes[derivation.HMAC.Algorithm.String()]
	size := 0
	for _, cipher := range keyCiphers {
		if cipher.oid.Equal(scheme.Cipher.ID) {
			size = cipher.size
		}
	}
	if !e.Algorithm.ID.Equal(oidPBES2) || !scheme.Derivation.ID.Equal(oidPBKDF2) || !knownHash || size == 0 {
		return nil, errKeyEncryption
	}
	if derivation.Iterations > maxPBKDF2Work/2 {
		return nil, errors.New("its passphrase is hashed too many times")
	}
	key, err := pbkdf2.Key(hash.New, string(passphrase), derivation.Salt, derivation.Iterations, size)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cryptCBC(block, encrypt, scheme.Cipher.IV, data)
}

func decryptPKCS8(der, passphrase []byte) (any, error) {
	if passphrase == nil {
		return nil, nodeError("ERR_MISSING_PASSPHRASE", "Passphrase required for encrypted key")
	}
	var encrypted encryptedPKCS8
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errKeyEncryption
	}
	plain, err := encrypted.crypt(false, passphrase, encrypted.Data)
	if err != nil && !errors.Is(err, errDecrypt) {
		return nil, err
	}
	key, err := x509.ParsePKCS8PrivateKey(plain)
	if err != nil {
		return nil, nodeError("ERR_OSSL_BAD_DECRYPT", "The key cannot be decrypted with this passphrase")
	}
	return key, nil
}

func encryptPKCS8(der []byte, cipherName string, passphrase []byte) ([]byte, error) {
	const opensslsIterations = 2048
	cipher, known := keyCiphers[cipherName]
	if !known {
		return nil, nodeError("ERR_CRYPTO_UNKNOWN_CIPHER", "%v", errKeyEncryption)
	}
	random := make([]byte, 2*aes.BlockSize)
	rand.Read(random)
	var encrypted encryptedPKCS8
	encrypted.Algorithm.ID = oidPBES2
	scheme := &encrypted.Algorithm.PBES2
	scheme.Derivation.ID = oidPBKDF2
	scheme.Derivation.PBKDF2.Salt = random[:aes.BlockSize]
	scheme.Derivation.PBKDF2.Iterations = opensslsIterations
	scheme.Derivation.PBKDF2.HMAC = pkix.AlgorithmIdentifier{Algorithm: oidHMACSHA256, Parameters: asn1.NullRawValue}
	scheme.Cipher.ID = cipher.oid
	scheme.Cipher.IV = random[aes.BlockSize:]
	var err error
	encrypted.Data, err = encrypted.crypt(true, passphrase, der)
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(encrypted)
}
