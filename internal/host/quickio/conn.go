package quickio

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Conn is a connection that uses a Socket, and whose deadlines cost little to put off.
type Conn struct {
	net.Conn
	socket      *Socket
	read, write deadline
}

// NewConn takes over the reads, writes and deadlines of a TCP or Unix connection.
func NewConn(plain net.Conn) (*Conn, error) {
	withDescriptor, ok := plain.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	raw, err := withDescriptor.SyscallConn()
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: plain, socket: NewSocket(raw)}
	c.read.arm = plain.SetReadDeadline
	c.write.arm = plain.SetWriteDeadline
	return c, nil
}

// Plain returns what NewConn was given.
func (c *Conn) Plain() net.Conn { return c.Conn }

func (c *Conn) Read(buffer []byte) (int, error) {
	for {
		count, err := c.socket.Read(buffer)
		if err == nil || !c.read.firedEarly(err) {
			return count, err
		}
	}
}

func (c *Conn) Write(data []byte) (total int, err error) {
	for {
		count, err := c.socket.Write(data[total:])
		total += count
		if err == nil || !c.write.firedEarly(err) {
			return total, err
		}
	}
}

// WriteAll writes the buffers without joining them, and uses up the list.
func (c *Conn) WriteAll(buffers net.Buffers) error {
	for {
		_, err := buffers.WriteTo(c.Conn)
		if err == nil || !c.write.firedEarly(err) {
			return err
		}
	}
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(at time.Time) error { return errors.Join(c.read.set(at), c.write.set(at)) }

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(at time.Time) error { return c.read.set(at) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(at time.Time) error { return c.write.set(at) }

// deadline leaves its timer alone when it is put off, as each request does. A timer that fires early is set again.
type deadline struct {
	arm func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time // zero is never
}

func (d *deadline) set(at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = at
	if at.IsZero() || !d.armed.IsZero() && !at.Before(d.armed) {
		return nil
	}
	d.armed = at
	return d.arm(at)
}

// firedEarly reports whether a call that failed is to be made again.
func (d *deadline) firedEarly(err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && !time.Now().Before(d.wanted) {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.wanted) == nil
}
