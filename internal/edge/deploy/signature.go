package deploy

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const signatureFailed = "bundle signature verification failed"

// RequiresSignature says whether each upload must be signed.
func (reg *Registry) RequiresSignature() bool { return reg.options.BundleKey != nil }

// verify checks the signature of a bundle's bytes, if the gateway requires one.
func (reg *Registry) verify(content, signature []byte) error {
	if reg.RequiresSignature() && !ed25519.Verify(reg.options.BundleKey, content, signature) {
		return &Rejection{Reason: signatureFailed, BadSignature: true}
	}
	return nil
}

// checkSignedFor fails unless a deployment's name and manifest are those inside its bundle, which a signature covers.
// A manifest has been checked against the name by now.
func checkSignedFor(d *deployment) error {
	f := d.Function
	if !bytes.Equal(bytes.TrimSpace(f.ManifestJSON), bytes.TrimSpace(f.OwnManifestJSON)) {
		return errors.New("a signed bundle takes no manifest from a header or from the version before it; " +
			"pack the manifest with `bundle --manifest`, and sign that")
	}
	if f.Manifest == nil && f.PackedName() != d.Name {
		return fmt.Errorf("the bundle is signed for the function '%s'; pack it with `bundle --name %s`, and sign that",
			f.PackedName(), d.Name)
	}
	return nil
}

// ParsePublicKey reads an Ed25519 public key as PEM, base64 or hex.
func ParsePublicKey(text []byte) (ed25519.PublicKey, error) {
	text = bytes.TrimSpace(bundle.DecodeText(text))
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
	return nil, errors.New("not an Ed25519 public key as PEM, base64 or hex; " +
		"`openssl pkey -in PRIVATE.pem -pubout` prints one")
}

// ParsePrivateKey reads an Ed25519 private key as PEM.
func ParsePrivateKey(text []byte) (ed25519.PrivateKey, error) {
	var parsed any
	if block, _ := pem.Decode(bundle.DecodeText(text)); block != nil {
		parsed, _ = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if key, ok := parsed.(ed25519.PrivateKey); ok {
		return key, nil
	}
	return nil, errors.New("not an Ed25519 private key as PEM; `openssl genpkey -algorithm ed25519` makes one")
}
