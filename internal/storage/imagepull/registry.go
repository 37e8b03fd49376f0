package imagepull

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// maxSilence is how long a registry may send nothing.
const maxSilence = time.Minute

func findInRegistry(ctx context.Context, text string) (*image, error) {
	ref, err := name.ParseReference(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write it in lower case as [HOST/]NAME[:TAG][@DIGEST], or as oci:PATH[:TAG] or "+
			"docker-archive:PATH", err)
	}
	base := remote.DefaultTransport.(*http.Transport).Clone()
	found, err := fetchManifest(ctx, ref, remote.WithAuthFromKeychain(authn.DefaultKeychain), steadyTransport(base))
	if err != nil {
		return nil, explainRegistry(ref, err)
	}
	found.remote = true
	return found, nil
}

func fetchManifest(
	ctx context.Context, ref name.Reference, login remote.Option, via http.RoundTripper,
) (*image, error) {
	descriptor, err := remote.Get(ref, remote.WithContext(ctx), login,
		remote.WithTransport(via), remote.WithUserAgent("nativesandbox"))
	if err != nil {
		return nil, err
	}
	if !descriptor.MediaType.IsIndex() {
		source, err := descriptor.Image()
		if err != nil {
			return nil, err
		}
		return fromManifest(source)
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	return choose(index, manifest.Manifests, 0)
}

func explainRegistry(ref name.Reference, err error) error {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("%w; check the name, and if the image is private, run `docker login %s` or set "+
				"DOCKER_CONFIG", err, ref.Context().RegistryStr())
		case http.StatusNotFound:
			return fmt.Errorf("%w; check the name and the tag", err)
		}
	} else if _, ok := errors.AsType[net.Error](err); ok {
		return fmt.Errorf("%w; check that this host can reach %s, or bring the image as oci:PATH or "+
			"docker-archive:PATH", err, ref.Context().RegistryStr())
	}
	return err
}

// steadyTransport gives up on a connection that stalls, and resumes a download that breaks.
func steadyTransport(base *http.Transport) http.RoundTripper {
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	return resumingTransport{base}
}

// impatientConn fails a read that stalls, however long the whole download takes.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(maxSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also gives more time to the read that waits for the answer to a long upload.
func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(maxSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
