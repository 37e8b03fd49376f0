package imagepull

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// snapshotLabel holds a pullproto.Snapshot in an image's configuration.
const snapshotLabel = "nativesandbox.snapshot"

func push(request pullproto.Push, progress io.Writer) (*pullproto.Pushed, error) {
	tag, err := name.NewTag(request.Ref)
	if err != nil {
		return nil, fmt.Errorf("%w; write it in lower case as [HOST/]NAME[:TAG]", err)
	}
	archives, err := openArchives(request)
	if err != nil {
		return nil, err
	}
	image, err := emptyImage(request)
	if err != nil {
		return nil, err
	}
	pushed := &pullproto.Pushed{}
	for i, archive := range archives {
		fmt.Fprintf(progress, "layer %d/%d packing\n", i+1, len(archives))
		layer, err := tarball.LayerFromOpener(archive.open, tarball.WithMediaType(types.OCILayer))
		if err != nil {
			return nil, err
		}
		size, _ := layer.Size() // it is known by now
		pushed.Bytes += size
		image, err = mutate.AppendLayers(image, layer)
		if err != nil {
			return nil, err
		}
	}
	via := steadyTransport(remote.DefaultTransport.(*http.Transport).Clone())
	err = remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(via), remote.WithUserAgent("nativesandbox"))
	if err != nil {
		return nil, explainPush(tag, err)
	}
	digest, err := image.Digest()
	pushed.Digest = digest.String()
	pushed.Ref = tag.Context().Digest(pushed.Digest).Name()
	return pushed, err
}

// emptyImage has the configuration of the snapshot's own image, and nothing of its sandbox's settings.
func emptyImage(request pullproto.Push) (v1.Image, error) {
	description, err := json.Marshal(request.Snapshot)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	return mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		Created:      v1.Time{Time: request.Snapshot.CreatedAt},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Env:        request.Env,
			User:       request.Startup.User,
			WorkingDir: request.Startup.WorkingDir,
			Entrypoint: request.Startup.Entrypoint,
			Cmd:        request.Startup.Cmd,
			Labels:     map[string]string{snapshotLabel: string(description)},
		},
	})
}

func explainPush(tag name.Tag, err error) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	if ok && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%w; check the name, and run `docker login %s` or set DOCKER_CONFIG", err, tag.RegistryStr())
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return fmt.Errorf("%w; check that this host can reach %s", err, tag.RegistryStr())
	}
	return err
}
