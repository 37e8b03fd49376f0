package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// CodeTooManyStreams refuses a stream past Options.MaxAccepted.
const CodeTooManyStreams = "too-many-streams"

func (c *Conn) readGreeting(in io.Reader) (err error) {
	var greeting [8]byte
	read := 0
	if !c.options.Host && c.raw != nil { // the host takes no descriptors: a plain read drops them
		read, err = c.acceptMemory(greeting[:])
	}
	if err == nil {
		_, err = io.ReadFull(in, greeting[read:])
	}
	if err != nil {
		return err
	}
	if string(greeting[:4]) != magic {
		return violation("it did not start with a greeting")
	}
	if version := binary.LittleEndian.Uint32(greeting[4:]); version != Version {
		const advice = "install all of nativesandbox from one release"
		return fmt.Errorf("%w: %d here and %d there; %s", ErrVersion, Version, version, advice)
	}
	return nil
}

func (c *Conn) readLoop() error {
	in := bufio.NewReaderSize(c.quick, 32<<10)
	if err := c.readGreeting(in); err != nil {
		return err
	}
	var header [headerSize]byte
	for {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(header[:])
		id := binary.LittleEndian.Uint32(header[4:])
		k := kind(header[8])
		limit := uint32(maxFragment)
		if k == kindOpen {
			limit = MaxHeader + 9 + 255
		}
		if size > limit {
			return violation("a frame of %d bytes", size)
		}
		payload := Buffer(int(size))[:size]
		_, err := io.ReadFull(in, payload)
		if err == nil && k == kindShared {
			// A reference costs the peer nothing, so only a stream's window may entitle it to a copy.
			payload, err = c.inbound.take(payload, c.isOpen(id))
			k = kindData
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		if k == kindOpen {
			err = c.handleOpen(id, header[9], payload)
		} else {
			err = c.handle(id, k, header[9], payload)
		}
		if err == nil && len(c.out) > hardBacklog {
			err = violation("it stopped reading")
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (c *Conn) isOpen(id uint32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[id] != nil
}

func (c *Conn) handleOpen(id uint32, flags byte, payload []byte) error {
	opening, ok := parseOpening(payload)
	if !ok || id == 0 || !c.openedByPeer(id) || c.streams[id] != nil {
		return violation("a malformed opening of stream %d", id)
	}
	if c.err != nil {
		return c.err
	}
	limit := c.options.MaxAccepted
	if limit > 0 && c.accepted >= limit {
		c.appendReset(id, CodeTooManyStreams, fmt.Sprintf("more than %d calls and connections are open at once", limit))
		return nil
	}
	s := c.newStream(id)
	s.gotEnd = flags&flagEnd != 0
	c.accepted++
	c.mu.Unlock()
	defer c.mu.Lock()
	c.options.Accept(s, opening)
	return nil
}

func (c *Conn) handle(id uint32, k kind, flags byte, payload []byte) error {
	if k < kindData || k > kindReset {
		return violation("a frame of kind %d", k)
	}
	s := c.streams[id]
	if s == nil {
		return nil // it crossed our reset
	}
	defer s.changed.Broadcast()
	switch k {
	case kindData:
		if err := s.deliver(flags, payload); err != nil {
			return err
		}
		s.serveReceiver()
	case kindCredit:
		if len(payload) != 4 || int64(binary.LittleEndian.Uint32(payload)) > int64(s.unacknowledged) {
			return violation("a malformed credit")
		}
		s.unacknowledged -= int(binary.LittleEndian.Uint32(payload))
	case kindWiden:
		s.sendWindow = wideWindow
	default:
		code, message, ok := cutName(payload)
		if !ok {
			return violation("a malformed reset")
		}
		if callback := s.abort(&Reset{code, string(message)}); callback != nil {
			c.mu.Unlock()
			defer c.mu.Lock()
			callback()
		}
	}
	return nil
}
