package jwtauth

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"
)

type secret []jose.JSONWebKey

// FromSecret returns the one key for tokens with an HMAC. Space around the text is not part of it.
func FromSecret(text string) (Keys, error) {
	text = strings.TrimSpace(text)
	if len(text) < minSecretBytes {
		return nil, fmt.Errorf("a secret of under %d bytes can be guessed from a token; use a longer one",
			minSecretBytes)
	}
	return secret{{Key: []byte(text)}}, nil
}

func (s secret) Reload() error { return nil }

func (s secret) current(string) ([]jose.JSONWebKey, error) { return s, nil }

type keyFile struct {
	path string
	keys atomic.Pointer[[]jose.JSONWebKey]
}

// FromFile reads PEM public keys, a certificate, a JWK or a JWKS.
func FromFile(path string) (Keys, error) {
	f := &keyFile{path: path}
	if err := f.Reload(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *keyFile) Reload() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	keys, err := readKeys(file)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	f.keys.Store(&keys)
	return nil
}

func (f *keyFile) current(string) ([]jose.JSONWebKey, error) { return *f.keys.Load(), nil }
