package web

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodecOutput = 64 << 10
	maxZstdWindow  = 16 << 20 // as much as brotli's largest
	gzipMagic      = "\x1f\x8b"
)

var (
	errCutShort     = errors.New("it ends too soon")
	errTrailingData = errors.New("more follows the end of the compressed data")
)

// decompressor turns Go's readers, which pull their input, into a codec that is pushed
// to. The reader has a goroutine of its own, which runs only while step waits for it.
// iter.Pull would be quicker, but it is fatal on a thread whose cgo depth varies.
type decompressor struct {
	input  []byte
	ended  bool
	resume chan struct{}
	paused chan stepResult
}

type stepResult struct {
	output []byte
	err    error
}

func newDecompressor(format string, settings codecSettings) *decompressor {
	d := &decompressor{resume: make(chan struct{}), paused: make(chan stepResult, 1)}
	go func() {
		if _, open := <-d.resume; !open {
			return
		}
		defer func() {
			if cause := recover(); cause != nil {
				d.paused <- stepResult{err: fmt.Errorf("%v", cause)}
			}
		}()
		err := d.run(format, settings)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCutShort
		} else if err == nil {
			err = io.EOF
		}
		d.paused <- stepResult{err: err}
	}()
	return d
}

func (d *decompressor) step(input []byte, then flushKind) ([]byte, error) {
	d.input = append(d.input, input...)
	d.ended = d.ended || then == endOfInput
	d.resume <- struct{}{}
	result := <-d.paused
	return result.output, result.err
}

func (d *decompressor) close() { close(d.resume) }

// pause hands output, or none, to step, and waits for the next. If there is none, the goroutine ends here.
func (d *decompressor) pause(output []byte) {
	d.paused <- stepResult{output: output}
	if _, open := <-d.resume; !open {
		runtime.Goexit()
	}
}

func (d *decompressor) Read(into []byte) (int, error) {
	for len(d.input) == 0 {
		if d.ended {
			return 0, io.EOF
		}
		d.pause(nil)
	}
	n := copy(into, d.input)
	d.input = d.input[n:]
	return n, nil
}

func (d *decompressor) Write(output []byte) (int, error) {
	d.pause(output)
	return len(output), nil
}

func (d *decompressor) run(format string, settings codecSettings) error {
	source := bufio.NewReader(d)
	buffer := make([]byte, maxCodecOutput)
	for {
		reader, err := openReader(format, source, settings)
		if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(d, struct{ io.Reader }{reader}, buffer); err != nil {
			return err
		}
		if rest, _ := source.Peek(1); len(rest) == 0 {
			return nil
		}
		if format != "gzip" || !startsWith(source, gzipMagic) { // gzip may have several members
			return errTrailingData
		}
	}
}

// startsWith looks at one byte after another, so that it waits for no more input than it needs.
func startsWith(source *bufio.Reader, magic string) bool {
	for size := 1; size <= len(magic); size++ {
		if start, _ := source.Peek(size); string(start) != magic[:size] {
			return false
		}
	}
	return true
}

// openZstd starts no goroutine, so its reader needs no closing.
func openZstd(source io.Reader, settings codecSettings) (io.Reader, error) {
	window := uint64(maxZstdWindow)
	if settings.WindowBits >= minWindowBits {
		window = min(window, 1<<min(settings.WindowBits, 31))
	}
	options := []zstd.DOption{
		zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxMemory(window),
	}
	if bytes.HasPrefix(settings.dictionary, zstdDictionaryMagic) {
		options = append(options, zstd.WithDecoderDicts(settings.dictionary))
	} else if len(settings.dictionary) > 0 {
		options = append(options, zstd.WithDecoderDictRaw(0, settings.dictionary))
	}
	return zstd.NewReader(source, options...)
}

func openReader(format string, source *bufio.Reader, settings codecSettings) (io.Reader, error) {
	switch format {
	case "gzip":
		reader, err := gzip.NewReader(source)
		if err == nil {
			reader.Multistream(false) // or a member's last bytes would wait for the next
		}
		return reader, err
	case "deflate":
		return zlib.NewReader(source)
	case "deflate-raw":
		return flate.NewReader(source), nil
	case "http-deflate":
		const zlibMethod = 8
		first, err := source.Peek(1)
		if err == nil && first[0]&0x0f == zlibMethod {
			return zlib.NewReader(source)
		}
		return flate.NewReader(source), nil
	case "brotli":
		return brotli.NewReader(source), nil
	case "zstd":
		return openZstd(source, settings)
	}
	return nil, fmt.Errorf("%q is not a compression format", format)
}
