package web

import (
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	brotliQuality = 4
	zstdLevel     = 3
	minWindowBits = 10
	maxWindowBits = 20 // any decoder takes a smaller window than was asked for
)

// zstdDictionaryMagic starts a trained dictionary. Any other bytes are plain content.
var zstdDictionaryMagic = []byte{0x37, 0xa4, 0x30, 0xec}

type flushWriter interface {
	io.WriteCloser
	Flush() error
}

type compressor struct {
	writer flushWriter
	output bytes.Buffer
	ended  bool
}

func (s codecSettings) levelOr(fallback int) int {
	if s.Level == nil {
		return fallback
	}
	return *s.Level
}

func (s codecSettings) window() int {
	return min(max(cmp.Or(s.WindowBits, maxWindowBits), minWindowBits), maxWindowBits)
}

func isHeavy(format string, settings codecSettings) bool {
	return format == "zstd" || format == "brotli" && settings.levelOr(brotliQuality) > brotliQuality
}

func newCompressor(format string, settings codecSettings) (*compressor, error) {
	c := &compressor{}
	var err error
	switch format {
	case "gzip":
		c.writer = gzip.NewWriter(&c.output)
	case "deflate":
		c.writer = zlib.NewWriter(&c.output)
	case "deflate-raw":
		c.writer, err = flate.NewWriter(&c.output, flate.DefaultCompression)
	case "brotli":
		options := brotli.WriterOptions{Quality: settings.levelOr(brotliQuality), LGWin: settings.window()}
		c.writer = brotli.NewWriterOptions(&c.output, options)
	case "zstd":
		c.writer, err = newZstdWriter(&c.output, settings)
	default:
		err = fmt.Errorf("%q is not a compression format", format)
	}
	return c, err
}

func newZstdWriter(output io.Writer, settings codecSettings) (*zstd.Encoder, error) {
	// The best level's tables alone would take over 30 MiB.
	level := min(zstd.EncoderLevelFromZstd(settings.levelOr(zstdLevel)), zstd.SpeedBetterCompression)
	options := []zstd.EOption{
		zstd.WithEncoderConcurrency(1),
		zstd.WithLowerEncoderMem(true),
		zstd.WithZeroFrames(true),
		zstd.WithEncoderLevel(level),
		zstd.WithWindowSize(1 << settings.window()),
		zstd.WithEncoderCRC(settings.Checksum),
	}
	if bytes.HasPrefix(settings.dictionary, zstdDictionaryMagic) {
		options = append(options, zstd.WithEncoderDict(settings.dictionary))
	} else if len(settings.dictionary) > 0 {
		options = append(options, zstd.WithEncoderDictRaw(0, settings.dictionary))
	}
	return zstd.NewWriter(output, options...)
}

func (c *compressor) step(input []byte, then flushKind) (output []byte, err error) {
	if c.ended {
		return nil, io.EOF
	}
	c.output.Reset()
	c.ended = then == endOfInput
	switch {
	case c.ended:
		err = c.writer.Close()
	case then == flushOutput:
		err = c.writer.Flush()
	case len(input) > 0:
		_, err = c.writer.Write(input)
	}
	return c.output.Bytes(), err
}

func (c *compressor) close() {}
