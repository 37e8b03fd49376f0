// Package imagepull finds an image, verifies it and unpacks it, and pushes snapshots.
// Only nativesandbox-full links it.
package imagepull

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// firstMessage is from the store, or else from a helper to its extractor.
type firstMessage struct {
	pullproto.Find
	Extraction *extraction `json:"extraction,omitempty"`
}

// Serve answers the requests of pullproto. It returns as soon as in ends, and
// the process should then exit, as work may still be under way.
func Serve(in io.Reader, out, progress io.Writer) error {
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	var first firstMessage
	if err := requests.Decode(&first); err != nil {
		return err
	}
	if first.Extraction != nil {
		err := first.Extraction.run(io.MultiReader(requests.Buffered(), in))
		if err != nil {
			fmt.Fprint(out, err)
		}
		return err
	}
	unpack, done := make(chan pullproto.Unpack, 1), make(chan error, 2)
	go func() {
		for {
			var request pullproto.Unpack
			if requests.Decode(&request) != nil {
				done <- nil
				return
			}
			unpack <- request
		}
	}()
	go func() {
		if err := pull(first.Find, unpack, replies, progress); err != nil {
			failure := pullproto.Reply{Error: err.Error(), Invalid: errors.As(err, new(*name.ErrBadName))}
			done <- errors.Join(err, replies.Encode(failure))
		}
	}()
	return <-done
}

func pull(request pullproto.Find, unpack <-chan pullproto.Unpack, replies *json.Encoder, progress io.Writer) error {
	if request.Version != pullproto.Version {
		return fmt.Errorf("nativesandbox-full speaks version %d, not %d; "+
			"install all of nativesandbox from one release", pullproto.Version, request.Version)
	}
	if request.Push != nil {
		pushed, err := push(*request.Push, progress)
		if err != nil {
			return err
		}
		return replies.Encode(pullproto.Reply{Pushed: *pushed})
	}
	image, err := find(context.Background(), request.Source)
	if err != nil {
		return err
	}
	found := pullproto.Reply{
		Digest: image.id.String(), Env: image.env, Startup: image.startup, Snapshot: image.snapshot,
	}
	for _, diffID := range image.diffIDs {
		found.Layers = append(found.Layers, diffID.String())
	}
	if err := replies.Encode(found); err != nil {
		return err
	}
	for request := range unpack {
		write := image.unpack
		if request.Parts != nil {
			write = image.unpackParts
		}
		sizes, err := write(request, progress)
		if err != nil {
			return err
		}
		if err := replies.Encode(pullproto.Reply{Sizes: sizes}); err != nil {
			return err
		}
	}
	return nil
}
