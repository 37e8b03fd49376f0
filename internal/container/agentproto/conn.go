package agentproto

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
)

const (
	// MaxMessage is above what the kernel lets a command's arguments and environment take.
	MaxMessage = 4 << 20
	// MaxFiles is how many files one message carries.
	MaxFiles = 64

	headerSize = 4
)

// Conn carries messages over a Unix stream socket: a big-endian 32-bit length,
// that many bytes of JSON, and any files. It does without package net, which
// would double the agent.
type Conn struct {
	*os.File
	sending sync.Mutex
}

// NewConn takes over a connected socket.
func NewConn(fd int) *Conn {
	_ = syscall.SetNonblock(fd, true) // fails only on a bad descriptor, which the first use reports
	return &Conn{File: os.NewFile(uintptr(fd), "agent socket")}
}

// Send writes one message. The caller still owns the files.
func (c *Conn) Send(message any, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > MaxMessage || len(files) > MaxFiles {
		return syscall.E2BIG
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = Descriptor(file)
		}
		rights = syscall.UnixRights(fds...)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	var sendErr error
	err = raw.Write(func(fd uintptr) bool {
		for len(frame) > 0 {
			var n int
			n, sendErr = syscall.SendmsgN(int(fd), frame, rights, nil, syscall.MSG_NOSIGNAL)
			if sendErr != nil {
				return !errors.Is(sendErr, syscall.EAGAIN)
			}
			frame = frame[n:]
			rights = nil // they went with the first byte
		}
		return true
	})
	runtime.KeepAlive(files)
	return errors.Join(err, sendErr)
}

// Receive reads one message and returns its files, which the caller closes.
func (c *Conn) Receive(message any) ([]*os.File, error) {
	var header [headerSize]byte
	n, files, err := c.receiveStart(header[:])
	if err == nil {
		_, err = io.ReadFull(c.File, header[n:])
	}
	if err == nil {
		err = decode(binary.BigEndian.Uint32(header[:]), c.File, message)
	}
	if err != nil {
		CloseAll(files)
		return nil, err
	}
	return files, nil
}

func decode(size uint32, from io.Reader, message any) error {
	if size > MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxMessage)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(from, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

// receiveStart reads the first bytes of a message, which its files come with.
func (c *Conn) receiveStart(into []byte) (n int, files []*os.File, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, nil, err
	}
	rights := make([]byte, syscall.CmsgSpace(4*MaxFiles))
	var rightsSize, flags int
	var receiveErr error
	err = raw.Read(func(fd uintptr) bool {
		n, rightsSize, flags, _, receiveErr = syscall.Recvmsg(int(fd), into, rights, syscall.MSG_CMSG_CLOEXEC)
		return !errors.Is(receiveErr, syscall.EAGAIN)
	})
	err = errors.Join(err, receiveErr)
	if err != nil {
		return 0, nil, err
	}
	controls, err := syscall.ParseSocketControlMessage(rights[:rightsSize])
	for _, control := range controls {
		fds, _ := syscall.ParseUnixRights(&control)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received file"))
		}
	}
	if flags&syscall.MSG_CTRUNC != 0 {
		err = syscall.EMFILE
	}
	return n, files, err
}

// Descriptor is File.Fd without its switch to blocking mode, or -1 for a closed file.
func Descriptor(file *os.File) int {
	descriptor := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { descriptor = int(fd) })
	}
	return descriptor
}

// CloseAll closes files.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
