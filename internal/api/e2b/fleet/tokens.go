package fleet

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// TokenFor turns a record's token into the one that the holder of a key is given.
// So each key has its own, which end when it is revoked, and nothing more is stored.
func TokenFor(keyHash, recorded string) string {
	if recorded == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(recorded))
	mac.Write([]byte(keyHash))
	return hex.EncodeToString(mac.Sum(nil))
}

func tokensFor(keyHashes []string, recorded string) []string {
	tokens := make([]string, len(keyHashes))
	for i, keyHash := range keyHashes {
		tokens[i] = TokenFor(keyHash, recorded)
	}
	return tokens
}
