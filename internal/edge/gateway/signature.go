package gateway

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
)

const signatureFailed = "bundle signature verification failed"

func (g *Gateway) readSignature(r *http.Request) ([]byte, error) {
	text := r.Header.Get("X-Bundle-Signature-Ed25519")
	signature, err := base64.StdEncoding.DecodeString(text)
	switch {
	case g.options.BundleKey == nil:
	case text == "":
		return nil, failf(401, "missing x-bundle-signature-ed25519 header")
	case err != nil || len(signature) != ed25519.SignatureSize:
		return nil, failf(401, "invalid x-bundle-signature-ed25519 encoding")
	}
	return signature, nil
}

// verify checks the signature of a bundle's bytes, if the gateway requires one.
func (g *Gateway) verify(r *record) error {
	if key := g.options.BundleKey; key != nil && !ed25519.Verify(key, r.Bundle, r.Signature) {
		return failf(401, signatureFailed)
	}
	return nil
}

// checkSignedFor fails unless a deployment's name and manifest are those inside its bundle, which a signature covers.
// A manifest has been checked against the name by now.
func checkSignedFor(d *deployment) error {
	f := d.loaded
	if !bytes.Equal(bytes.TrimSpace(f.ManifestJSON), bytes.TrimSpace(f.OwnManifestJSON)) {
		return errors.New("a signed bundle takes no manifest from a header or from the version before it; " +
			"pack the manifest with `bundle --manifest`, and sign that")
	}
	if f.Manifest == nil && f.PackedName() != d.name {
		return fmt.Errorf("the bundle is signed for the function '%s'; pack it with `bundle --name %s`, and sign that",
			f.PackedName(), d.name)
	}
	return nil
}
