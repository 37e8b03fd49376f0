package rootfs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// startupPatience is short, because the image is stored and can be used on a host that is offline.
const startupPatience = 10 * time.Second

// withStartup completes an image that was stored without its USER, WORKDIR, ENTRYPOINT and CMD, if its source still
// has that very image. Otherwise the image runs without them. It never moves the name to a newer one.
func (s *Store) withStartup(ctx context.Context, source pullproto.Source, image Image) Image {
	record, err := s.readImage(image.Digest)
	if err != nil || record.Startup != nil {
		return image
	}
	if err := s.addStartup(ctx, source, &record); err != nil && s.Progress != nil {
		fmt.Fprintf(s.Progress, "nativesandbox: the USER, ENTRYPOINT and CMD of %s are not stored, and do not apply; "+
			"run `nativesandbox pull %[1]s`\n", image.Ref)
	}
	return record.image(image.Ref)
}

func (s *Store) addStartup(ctx context.Context, source pullproto.Source, record *imageRecord) error {
	ctx, cancel := context.WithTimeout(ctx, startupPatience)
	defer cancel()
	helper, err := s.startHelper(ctx)
	if err != nil {
		return err
	}
	defer helper.stop()
	found, err := helper.ask(pullproto.Find{Version: pullproto.Version, Source: source})
	if err != nil {
		return err
	}
	if found.Digest != record.Digest {
		return errors.New("the source has another image by that name")
	}
	dir, err := s.imageDir(record.Digest)
	if err != nil {
		return err
	}
	record.Startup = &found.Startup
	return writeJSON(filepath.Join(dir, imageFile), record)
}
