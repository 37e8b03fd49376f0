package imagepull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/moby/go-archive/compression"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// findGuarded uses no credential or proxy of the host's. Redirects and token services pass the guard too.
func findGuarded(ctx context.Context, text string, terms pullproto.Guarded) (*image, error) {
	ref, err := name.ParseReference(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write it in lower case as [HOST/]NAME[:TAG][@DIGEST]", err)
	}
	allowed, err := egress.ParseAllowlist(terms.AllowHosts)
	if err != nil {
		return nil, err
	}
	guard := egress.New(egress.Config{AllowPrivate: terms.AllowPrivate}).For(egress.Policy{Allow: allowed})
	base := remote.DefaultTransport.(*http.Transport).Clone()
	base.Proxy = nil
	base.DialContext = guard.DialContext
	credentials := authn.Anonymous
	if terms.Username != "" {
		credentials = &authn.Basic{Username: terms.Username, Password: terms.Password}
	}
	found, err := fetchManifest(ctx, ref, remote.WithAuth(credentials), steadyTransport(base))
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		// The body is left out, since the server that sent it may be no registry.
		const problem = "the registry answered %d %s; check the name and the tag, and give credentials if it is private"
		return nil, fmt.Errorf(problem, refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	if err != nil {
		return nil, err
	}
	found.remote = slices.Contains(terms.Proven, found.id.String())
	if found.remote {
		return found, nil
	}
	return found, found.fetchAll(terms)
}

// fetchAll downloads and checks every layer, and keeps it for the unpacking.
func (i *image) fetchAll(terms pullproto.Guarded) error {
	tooLarge := fmt.Errorf("it is over the limit of %s", units.Bytes(terms.MaxBytes).Rounded())
	roomToFetch := terms.MaxBytes
	roomToUnpack := terms.MaxBytes
	for index := range i.layers {
		layer := &i.layers[index]
		if layer.size > roomToFetch {
			return tooLarge
		}
		roomToFetch -= layer.size
		if err := layer.keepIn(terms.Scratch); err != nil {
			return err
		}
		size, err := layer.checkContent(i.diffIDs[index], roomToUnpack+1)
		if size > roomToUnpack {
			return tooLarge
		}
		if err != nil {
			return err
		}
		roomToUnpack -= size
	}
	return nil
}

// keepIn downloads the layer to a file that goes when the process ends.
func (l *layer) keepIn(dir string) error {
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	blob, err := l.open()
	if err != nil {
		return err
	}
	defer blob.Close()
	size, err := io.Copy(file, io.LimitReader(blob, l.size))
	l.open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil }
	return err
}

// checkContent reads at most that much of the layer's archive, and compares it with what the configuration names.
func (l *layer) checkContent(diffID v1.Hash, most int64) (size int64, err error) {
	verifier, err := newVerifier(diffID)
	if err != nil {
		return 0, err
	}
	blob, err := l.open()
	if err != nil {
		return 0, err
	}
	archive, err := compression.DecompressStream(blob)
	if err != nil {
		return 0, err
	}
	defer archive.Close()
	size, err = io.Copy(verifier, io.LimitReader(archive, most))
	if err != nil {
		return size, err
	}
	return size, verifier.check("layer")
}
