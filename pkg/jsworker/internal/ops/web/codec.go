package web

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	maxOpenCodecs = 256 // for each isolate; a compressor holds about a megabyte outside the heap limit
	maxCodecInput = 128 << 10
	brotliQuality = 4
	brotliWindow  = 20
)

// codec compresses or decompresses a stream.
type codec interface {
	// step takes more input, or its end, if the last step gave no output. It returns
	// some output, none if it needs more input, or io.EOF after the last.
	step(input []byte, end bool) ([]byte, error)
	close()
}

type ownedCodec struct {
	codec
	disown func()
}

// codecTable is an isolate's open codecs.
type codecTable struct {
	open   map[int]ownedCodec
	lastID int
}

var codecs = op.Local[*codecTable]{New: func(*op.Program) *codecTable {
	return &codecTable{open: map[int]ownedCodec{}}
}}

func (t *codecTable) remove(id int) {
	if found, ok := t.open[id]; ok {
		found.disown()
		found.close()
		delete(t.open, id)
	}
}

// Close is called when the isolate ends.
func (t *codecTable) Close() {
	for id := range t.open {
		t.remove(id)
	}
}

func init() {
	op.Register("codec.open", openCodec)
	op.Register("codec.step", stepCodec)
	op.Register("codec.close", func(c *op.Call) (any, error) {
		codecs.Get(c).remove(c.Int(0))
		return nil, nil
	})
}

func openCodec(c *op.Call) (any, error) {
	table := codecs.Get(c)
	format := c.String(0)
	if len(table.open) >= maxOpenCodecs {
		return nil, op.Errorf(
			"RangeError",
			"At most %d compression streams can be open at once; finish or cancel one first",
			maxOpenCodecs,
		)
	}
	var opened codec
	if compress := c.Bool(1); compress {
		var err error
		opened, err = newCompressor(format, c.Int(2))
		if err != nil {
			return nil, err
		}
	} else {
		opened = newDecompressor(format)
	}
	table.lastID++
	id := table.lastID
	table.open[id] = ownedCodec{opened, c.Task.Own(func() { table.remove(id) })}
	return id, nil
}

// stepCodec returns output, undefined if more input is needed, or null at the end.
func stepCodec(c *op.Call) (any, error) {
	table := codecs.Get(c)
	id := c.Int(0)
	found, ok := table.open[id]
	if !ok {
		return nil, op.Errorf(
			"TypeError",
			"The compression stream is closed, or the request that first used it has ended",
		)
	}
	if len(c.Bytes(1)) > maxCodecInput {
		return nil, op.Errorf("RangeError", "A codec takes at most %d bytes at a time", maxCodecInput)
	}
	output, err := found.step(c.Bytes(1), c.Bool(2))
	switch {
	case err == io.EOF: //nolint:errorlint // only the codec's own
		table.remove(id)
		return op.Null{}, nil
	case err != nil:
		table.remove(id)
		return nil, op.Errorf("TypeError", "The data cannot be decompressed: %v", err)
	case len(output) == 0:
		return nil, nil
	}
	return output, nil
}

type compressor struct {
	writer io.WriteCloser
	output bytes.Buffer
	ended  bool
}

// newCompressor takes zlib's level, from -1 to 9, which brotli passes over.
func newCompressor(format string, level int) (*compressor, error) {
	c := &compressor{}
	var err error
	switch format {
	case "gzip":
		c.writer, err = gzip.NewWriterLevel(&c.output, level)
	case "deflate":
		c.writer, err = zlib.NewWriterLevel(&c.output, level)
	case "deflate-raw":
		c.writer, err = flate.NewWriter(&c.output, level)
	case "brotli":
		c.writer = brotli.NewWriterOptions(&c.output, brotli.WriterOptions{Quality: brotliQuality, LGWin: brotliWindow})
	default:
		err = fmt.Errorf("%q is not a compression format", format)
	}
	return c, err
}

func (c *compressor) step(input []byte, end bool) (output []byte, err error) {
	if c.ended {
		return nil, io.EOF
	}
	c.output.Reset()
	c.ended = end
	if end {
		err = c.writer.Close()
	} else if len(input) > 0 {
		_, err = c.writer.Write(input)
	}
	return c.output.Bytes(), err
}

func (c *compressor) close() {}
