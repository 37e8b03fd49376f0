package imagepull

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/go-archive/compression"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

const parallelDownloads = 3

// unpack applies in order the layers that are not stored, and returns the size of the image's files after each.
// What it leaves in their folders may be used only if it returns no error.
func (m *image) unpack(request pullproto.Unpack, progress io.Writer) (sizes []int64, err error) {
	m = &image{diffIDs: m.diffIDs, layers: m.layers[:len(request.Dirs)], remote: m.remote}
	filter := newFilter(request)
	total := request.StoredBytes
	missing := m.layers[request.Stored:]
	for _, layer := range missing {
		if layer.size > request.MaxBytes-total {
			return nil, filter.tooLarge()
		}
		total += layer.size
	}
	bars := newBars(progress, m, request.Stored)
	defer bars.close()
	if m.remote {
		missing = download(missing, request.Scratch, bars)
	}
	for i, layer := range missing {
		position := request.Stored + i
		job, err := extractionOf(request, position)
		if err == nil {
			err = applyLayer(layer, m.diffIDs[position], filter, bars.layer(i), job)
		}
		if err != nil {
			return nil, fmt.Errorf("layer %d of %d: %w", position+1, len(m.layers), err)
		}
		sizes = append(sizes, filter.bytes)
	}
	return sizes, nil
}

func extractionOf(request pullproto.Unpack, position int) (job extraction, err error) {
	folders := slices.Compact(slices.Clone(request.Dirs[:position+1]))
	slices.Reverse(folders)
	job = extraction{
		Dir: folders[0], Beneath: folders[1:],
		Owners: request.Owners, Rootless: os.Geteuid() != 0,
	}
	job.Work, err = os.MkdirTemp(request.Scratch, "")
	return job, err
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

func applyLayer(layer layer, diffID v1.Hash, filter *filter, bar *bar, job extraction) error {
	return readLayer(layer, diffID, bar, func(archive io.Reader) error {
		return extract(archive, filter, job.inExtractor)
	})
}

// readLayer has use read all of a layer's archive, and verifies it.
func readLayer(layer layer, diffID v1.Hash, bar *bar, use func(io.Reader) error) error {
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
	if err := use(io.TeeReader(plain, content)); err != nil {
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

// extract reads all of layer, and has apply write what the filter lets through.
func extract(layer io.Reader, filter *filter, apply func(io.Reader) error) error {
	reader, writer := io.Pipe()
	filtered := make(chan error, 1)
	go func() {
		err := filter.copy(writer, layer)
		writer.CloseWithError(err)
		filtered <- err
	}()
	err := apply(reader)
	reader.Close()
	cause := <-filtered
	if cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}
