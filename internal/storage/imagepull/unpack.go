package imagepull

import (
	"errors"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/go-archive"
	"github.com/moby/go-archive/compression"
	"github.com/moby/sys/user"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

const parallelDownloads = 3

// unpack applies the layers in order, and returns the size of the files in them.
// What it leaves in the folder may be used only if it returns no error.
func (m *image) unpack(request pullproto.Unpack, progress io.Writer) (size int64, err error) {
	filter := newFilter(request)
	var total int64
	for _, layer := range m.layers {
		if layer.size > request.MaxBytes-total {
			return 0, filter.tooLarge()
		}
		total += layer.size
	}
	bars := newBars(progress, m)
	defer bars.close()
	layers := m.layers
	if m.remote {
		layers = download(layers, request.Scratch, bars)
	}
	for i, layer := range layers {
		if err := applyLayer(layer, m.diffIDs[i], filter, bars.layer(i)); err != nil {
			return 0, fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	return filter.bytes, nil
}

// download fetches layers ahead of their turn. Each layer that it returns waits for its file.
func download(layers []layer, scratch string, bars *bars) []layer {
	type result struct {
		file *os.File
		err  error
	}
	queue, results, fetched := make(chan int, len(layers)), make([]chan result, len(layers)), make([]layer, len(layers))
	for i, layer := range layers {
		queue <- i
		results[i] = make(chan result, 1)
		layer.open = func() (io.ReadCloser, error) {
			done := <-results[i]
			return done.file, done.err
		}
		fetched[i] = layer
	}
	close(queue)
	for range parallelDownloads {
		go func() {
			for i := range queue {
				file, err := downloadLayer(layers[i], scratch, bars.layer(i))
				if errors.Is(err, errResumeRefused) { // a download from the start gets a new grant
					file, err = downloadLayer(layers[i], scratch, bars.layer(i))
				}
				results[i] <- result{file, err}
			}
		}()
	}
	return fetched
}

func downloadLayer(layer layer, scratch string, bar *bar) (*os.File, error) {
	source, err := layer.open()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := os.CreateTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // so that its space is free once it is applied
	_, err = io.Copy(file, bar.track("downloading", io.LimitReader(source, layer.size+1)))
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("download: %w; try again", err)
	}
	return file, nil
}

func applyLayer(layer layer, diffID v1.Hash, filter *filter, bar *bar) error {
	source, err := layer.open()
	if err != nil {
		return err
	}
	defer source.Close()
	file, ok := source.(*os.File)
	if ok && layer.digest != (v1.Hash{}) {
		if err := verifyFile(file, layer); err != nil {
			return err
		}
	}
	plain, err := compression.DecompressStream(bar.track("unpacking", source))
	if err != nil {
		return err
	}
	defer plain.Close()
	content, err := newVerifier(diffID)
	if err != nil {
		return err
	}
	if err := extract(io.TeeReader(plain, content), filter); err != nil {
		return err
	}
	if err := content.check("content"); err != nil {
		return err
	}
	bar.finish()
	return nil
}

// verifyFile comes before any parsing, so that damage is reported as such.
func verifyFile(file *os.File, layer layer) error {
	blob, err := newVerifier(layer.digest)
	if err != nil {
		return err
	}
	if _, err := io.Copy(blob, io.NewSectionReader(file, 0, layer.size+1)); err != nil {
		return err
	}
	return blob.check("archive")
}

// rootOnly has the library map root, which also owns the folders that a layer only implies. The filter maps the rest,
// because the library would take an image's id that equals the host's id of root, such as 1000, for root.
func rootOnly(ids userns.Range) []user.IDMap {
	rest := int64(ids.Rest)
	return []user.IDMap{{ParentID: int64(ids.Root), Count: 1}, {ID: rest, ParentID: rest, Count: userns.Count - 1}}
}

// extract reads all of layer, and applies what the filter lets through.
func extract(layer io.Reader, filter *filter) error {
	request := filter.request
	options := &archive.TarOptions{NoLchown: request.Owners == nil}
	if owners := request.Owners; owners != nil {
		options.IDMap = user.IdentityMapping{UIDMaps: rootOnly(owners.Users), GIDMaps: rootOnly(owners.Groups)}
	}
	reader, writer := io.Pipe()
	filtered := make(chan error, 1)
	go func() {
		err := filter.copy(writer, layer)
		writer.CloseWithError(err)
		filtered <- err
	}()
	_, err := archive.UnpackLayer(request.Dir, reader, options)
	reader.Close()
	cause := <-filtered
	if cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}
