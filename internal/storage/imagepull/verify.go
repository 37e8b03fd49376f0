package imagepull

import (
	"encoding/hex"
	"fmt"
	"hash"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// verifier checks what is written to it against a digest.
type verifier struct {
	hash.Hash
	want v1.Hash
}

func newVerifier(want v1.Hash) (verifier, error) {
	hasher, err := v1.Hasher(want.Algorithm)
	return verifier{hasher, want}, err
}

func (v verifier) check(what string) error {
	if got := hex.EncodeToString(v.Sum(nil)); got != v.want.Hex {
		return fmt.Errorf("its %s has the digest %s:%s, not %s; the image is damaged or was tampered with, "+
			"so get it again", what, v.want.Algorithm, got, v.want)
	}
	return nil
}

func verifyBytes(what string, content []byte, want v1.Hash) error {
	verifier, err := newVerifier(want)
	if err != nil {
		return err
	}
	verifier.Write(content)
	return verifier.check(what)
}

func verifyManifest(source interface{ RawManifest() ([]byte, error) }, want v1.Hash) error {
	raw, err := source.RawManifest()
	if err != nil {
		return err
	}
	return verifyBytes("manifest", raw, want)
}
