package web

import (
	"bytes"
	"io"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	maxOpenCodecs = 256 // for each isolate; a compressor holds about a megabyte outside the heap limit
	maxCodecInput = 128 << 10
	heavyWeight   = 8 // how many codecs one counts as if it holds several megabytes
	maxDictionary = 1 << 20
)

// codecSettings are CodecSettings in the prelude. Only brotli and zstd have any.
type codecSettings struct {
	Level      *int `json:"level"`
	WindowBits int  `json:"windowBits"`
	Checksum   bool `json:"checksum"`
	dictionary []byte
}

// flushKind says what follows a step's input.
type flushKind int

const (
	moreInput flushKind = iota
	flushOutput
	endOfInput
)

// codec compresses or decompresses a stream.
type codec interface {
	// step takes more input, or its end, if the last step gave no output. It returns
	// some output, none if it needs more input, or io.EOF after the last.
	step(input []byte, then flushKind) ([]byte, error)
	close()
}

type ownedCodec struct {
	codec
	weight int
	disown func()
}

// codecTable is an isolate's open codecs.
type codecTable struct {
	open   map[int]ownedCodec
	weight int
	lastID int
}

var codecs = op.Local[*codecTable]{New: func(*op.Program) *codecTable {
	return &codecTable{open: map[int]ownedCodec{}}
}}

func (t *codecTable) remove(id int) {
	if found, ok := t.open[id]; ok {
		found.disown()
		found.close()
		t.weight -= found.weight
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
	compress := c.Bool(1)
	if len(c.Bytes(3)) > maxDictionary {
		return nil, op.Errorf("RangeError", "A dictionary has at most %d bytes", maxDictionary)
	}
	settings := codecSettings{dictionary: bytes.Clone(c.Bytes(3))}
	if err := c.JSON(2, &settings); err != nil {
		return nil, err
	}
	weight := 1
	if compress && isHeavy(format, settings) {
		weight = heavyWeight
	}
	if table.weight+weight > maxOpenCodecs {
		return nil, op.Errorf(
			"RangeError",
			"At most %d compression streams can be open at once; finish or cancel one first",
			maxOpenCodecs/weight,
		)
	}
	var opened codec
	if compress {
		var err error
		opened, err = newCompressor(format, settings)
		if err != nil {
			return nil, err
		}
	} else {
		opened = newDecompressor(format, settings)
	}
	table.lastID++
	id := table.lastID
	table.weight += weight
	table.open[id] = ownedCodec{opened, weight, c.Task.Own(func() { table.remove(id) })}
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
	output, err := found.step(c.Bytes(1), flushKind(c.Int(2)))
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
