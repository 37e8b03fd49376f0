package rootfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// Guard holds the terms of PullGuarded.
type Guard = pullproto.Guard

// PullGuarded pulls from a registry for someone who is not trusted, and names the image OWNER@DIGEST.
func (s *Store) PullGuarded(ctx context.Context, ref, owner string, guard Guard) (Image, error) {
	// parseRef would look at a path, and its answer could tell whether that exists.
	transport, _, hasColon := strings.Cut(ref, ":")
	if hasColon && (transport == pullproto.Layout || transport == pullproto.DockerArchive) {
		return Image{}, errorOf(ErrInvalid, "only the operator may name a path of the host; name a registry's image")
	}
	source, name, err := parseRef(ref)
	if err != nil {
		return Image{}, err
	}
	limit, err := maxImageBytes()
	if err != nil {
		return Image{}, err
	}
	if err := os.MkdirAll(s.workDir(), 0o700); err != nil {
		return Image{}, err
	}
	guard.MaxBytes = min(limit, cmp.Or(guard.MaxBytes, limit))
	source.Guarded = &pullproto.Guarded{Guard: guard, Scratch: s.workDir()}
	draftName := owner + "@" + rand.Text() // until the digest is known
	defer os.Remove(s.namePath(draftName))
	image, err := s.pull(ctx, source, draftName)
	if err != nil {
		return Image{}, fmt.Errorf("pull %s: %w", name, cmp.Or(ctx.Err(), err))
	}
	image.Ref = owner + "@" + image.Digest
	return image, s.setName(image.Ref, image.Digest)
}
