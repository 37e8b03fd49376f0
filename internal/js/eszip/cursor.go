package eszip

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// cursor reads fields in turn. After its first error, which it shares with
// the cursors of its parts, every read returns zero.
type cursor struct {
	data   []byte
	offset int    // of data, in the file
	format string // begins each error that is not worded in full
	err    *error
}

func (c *cursor) more() bool { return len(c.data) > 0 && *c.err == nil }

func (c *cursor) failf(format string, args ...any) {
	if *c.err == nil {
		*c.err = fmt.Errorf("at byte %d: %s", c.offset, fmt.Sprintf(format, args...))
	}
}

func (c *cursor) take(size uint64, field string) []byte {
	if size > uint64(len(c.data)) {
		c.failf(
			"%s: %s needs %d bytes, but %d are left; the file is cut off or damaged",
			c.format,
			field,
			size,
			len(c.data),
		)
	}
	if *c.err != nil {
		return nil
	}
	taken := c.data[:size:size]
	c.data = c.data[size:]
	c.offset = c.offset + int(size)
	return taken
}

// part takes size bytes, to be read by a cursor of their own.
func (c *cursor) part(size uint64, field string) *cursor {
	part := *c
	part.data = c.take(size, field)
	return &part
}

func (c *cursor) number(order binary.ByteOrder, size uint64, field string) uint64 {
	switch taken := c.take(size, field); len(taken) {
	case 1:
		return uint64(taken[0])
	case 4:
		return uint64(order.Uint32(taken))
	case 8:
		return order.Uint64(taken)
	}
	return 0
}

func (c *cursor) u8(field string) uint64    { return c.number(nil, 1, field) }
func (c *cursor) u32be(field string) uint64 { return c.number(binary.BigEndian, 4, field) }
func (c *cursor) u32le(field string) uint64 { return c.number(binary.LittleEndian, 4, field) }
func (c *cursor) u64le(field string) uint64 { return c.number(binary.LittleEndian, 8, field) }

func (c *cursor) text(size uint64, field string) string {
	taken := c.take(size, field)
	if !utf8.Valid(taken) {
		c.failf("%s: %s is not UTF-8", c.format, field)
	}
	return string(taken)
}

func (c *cursor) end() {
	if c.more() {
		c.failf("%s: %d bytes follow its end", c.format, len(c.data))
	}
}
