package gateway

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// StoredKey returns the admin key that is kept in a gateway's folder, and its file. It makes one if there is none.
func StoredKey(dir string) (key, path string, err error) {
	s, err := openStore(dir)
	if err != nil {
		return "", "", err
	}
	path = filepath.Join(dir, "admin.key")
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		var draft string
		if draft, err = s.draftBytes([]byte(rand.Text() + rand.Text() + "\n")); err != nil {
			return "", "", fmt.Errorf("making the admin key: %w", err)
		}
		defer os.Remove(draft)
		if err = os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) { // another gateway may have won
			return "", "", fmt.Errorf("making the admin key: %w", err)
		}
	}
	text, err := os.ReadFile(path)
	if key = string(trimText(text)); err == nil && key == "" {
		err = fmt.Errorf("%s is empty; remove it to have a new admin key made", path)
	}
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	return key, path, err
}

func trimText(text []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))) }

// ParsePublicKey reads an Ed25519 public key as PEM, base64 or hex.
func ParsePublicKey(text []byte) (ed25519.PublicKey, error) {
	text = trimText(text)
	raw, err := hex.DecodeString(string(text))
	if block, _ := pem.Decode(text); block != nil {
		raw = block.Bytes
	} else if err != nil {
		raw, _ = base64.StdEncoding.DecodeString(string(text))
	}
	if len(raw) == ed25519.PublicKeySize {
		return raw, nil
	}
	parsed, _ := x509.ParsePKIXPublicKey(raw)
	if key, ok := parsed.(ed25519.PublicKey); ok {
		return key, nil
	}
	return nil, errors.New("not an Ed25519 public key as PEM, base64 or hex; `openssl pkey -in PRIVATE.pem -pubout` prints one")
}
