package wire

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A region is memory that the host shares with one worker, for the worker's large fragments: the kernel takes
// several times as long to pass those through a socket. It is a page of marks, and then a slot for each mark.
//
// The worker marks a free slot, fills it, and sends a frame that names it. The host copies the bytes out and clears
// the mark. It never reads a mark, and uses only its copy, so the worker can garble nothing but its own messages.
type region []byte

const (
	regionSlots = 32
	marksSize   = 4 << 10
	regionSize  = marksSize + regionSlots*maxFragment
	// Less than this goes through the socket.
	worthASlot = 8 << 10
	// A reference is the number of a slot and the size of its content, as little-endian uint32s.
	referenceSize = 8
)

// newRegion returns a fresh region, and the descriptor that a worker can map it from.
func newRegion() (region, int, error) {
	fd, err := unix.MemfdCreate("nativesandbox-wire", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, 0, err
	}
	err = unix.Ftruncate(fd, regionSize)
	if err == nil {
		// If the worker could shrink the file, the host's next read of it would be a SIGBUS.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	var r region
	if err == nil {
		r, err = mapRegion(fd)
	}
	if err != nil {
		unix.Close(fd)
		return nil, 0, err
	}
	return r, fd, nil
}

func mapRegion(fd int) (region, error) {
	return unix.Mmap(fd, 0, regionSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (r region) unmap() {
	if r != nil {
		_ = unix.Munmap(r) // it fails only for what is not mapped
	}
}

func (r region) mark(slot uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r[4*slot])) }

func (r region) slot(slot uint32) []byte { return r[marksSize+slot*maxFragment:][:maxFragment] }

// put copies a fragment into a slot, if that is worth it and one is free. It takes the first, so that few are touched.
func (r region) put(fragment []byte) (slot uint32, ok bool) {
	if r == nil || len(fragment) < worthASlot {
		return 0, false
	}
	for slot := range uint32(regionSlots) {
		if r.mark(slot).CompareAndSwap(0, 1) {
			copy(r.slot(slot), fragment)
			return slot, true
		}
	}
	return 0, false
}

// take frees the slot that a hostile reference names. If its content is wanted, it returns a copy.
func (r region) take(reference []byte, wanted bool) (fragment []byte, err error) {
	if r == nil || len(reference) != referenceSize {
		return nil, violation("a malformed reference to shared memory")
	}
	slot := binary.LittleEndian.Uint32(reference)
	size := binary.LittleEndian.Uint32(reference[4:])
	if slot >= regionSlots || size > maxFragment {
		return nil, violation("a reference to %d bytes in slot %d", size, slot)
	}
	if wanted {
		fragment = append(Buffer(int(size)), r.slot(slot)[:size]...)
	}
	r.mark(slot).Store(0)
	return fragment, nil
}

func appendReference(out []byte, id uint32, flags byte, slot uint32, size int) []byte {
	out = appendHeader(out, referenceSize, id, kindShared, flags)
	out = binary.LittleEndian.AppendUint32(out, slot)
	return binary.LittleEndian.AppendUint32(out, uint32(size))
}

// ShareMemory sends the worker a region of its own, with the greeting. The host may call it on a new connection
// over a Unix socket, before anything else. The region lasts until Serve returns.
func (c *Conn) ShareMemory() error {
	r, fd, err := newRegion()
	if err != nil {
		return fmt.Errorf("making the memory to share with a worker: %w", err)
	}
	defer unix.Close(fd)
	var sent int
	var sendErr error
	err = c.raw.Control(func(socket uintptr) {
		sent, sendErr = unix.SendmsgN(int(socket), c.out, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
	})
	if err == nil {
		err = sendErr
	}
	if err != nil {
		r.unmap()
		return fmt.Errorf("sharing memory with a worker: %w", err)
	}
	c.out = c.out[sent:]
	c.inbound = r
	return nil
}

// acceptMemory reads the start of the host's greeting, and maps the region if one comes with it.
func (c *Conn) acceptMemory(greeting []byte) (read int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	var controlSize int
	var readErr error
	err = c.raw.Read(func(socket uintptr) (done bool) {
		read, controlSize, _, _, readErr = unix.Recvmsg(int(socket), greeting, control, unix.MSG_CMSG_CLOEXEC)
		return readErr != unix.EAGAIN //nolint:errorlint // a bare errno
	})
	if err == nil {
		err = readErr
	}
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) == 0 {
		return read, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return read, err
	}
	defer unix.Close(fds[0])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outbound, err = mapRegion(fds[0])
	return read, err
}

// releaseMemory is for when the reader has ended.
func (c *Conn) releaseMemory() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbound.unmap()
	c.outbound.unmap()
	c.inbound = nil
	c.outbound = nil
}
