package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

type fragment struct {
	data []byte
	last bool // of its message
}

// Stream is a two-way sequence of messages. One goroutine may send while another
// receives, and any may close it. Close it when done, whatever happened.
type Stream struct {
	// Value is what Open was given.
	Value any

	conn    *Conn
	id      uint32
	changed sync.Cond

	inbox          []fragment
	firstFragment  [1]fragment // saves an allocation for one-message replies
	unread, owed   int         // credit that the peer has spent, and how much of it is free again
	unacknowledged int         // credit that we have spent
	messageLimit   int

	sendWindow, receiveWindow int

	sentEnd, gotEnd bool
	err             error
	onAbort         func()
	receiver        func([]byte, error) // waits in ReceiveLater
}

// ID names the stream on its connection.
func (s *Stream) ID() uint32 { return s.id }

// LimitMessages makes Receive refuse a message of more than limit bytes.
func (s *Stream) LimitMessages(limit int) { s.messageLimit = limit }

// OnAbort sets what to call, once, if the peer resets the stream or the
// connection fails. It runs on the connection's reader, so it must not block.
func (s *Stream) OnAbort(callback func()) {
	s.conn.mu.Lock()
	aborted := s.err != nil
	s.onAbort = callback
	s.conn.mu.Unlock()
	if aborted {
		callback()
	}
}

// Send sends one message, which it does not keep. It waits while the peer is behind.
func (s *Stream) Send(message []byte) error { return s.send(message, 0) }

// SendLast is Send and End in one frame.
func (s *Stream) SendLast(message []byte) error { return s.send(message, flagEnd) }

func (s *Stream) send(message []byte, lastFlags byte) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.Kick()
	for {
		s.awaitCredit()
		c.awaitRoom()
		if err := s.sendError(); err != nil {
			return err
		}
		if len(message) <= maxFragment {
			s.appendData(message, flagMessage|lastFlags)
			return nil
		}
		s.appendData(message[:maxFragment], 0)
		message = message[maxFragment:]
	}
}

// TrySend buffers a message, the last if end is set, if that needs no waiting.
// It may not be written until the connection's next Flush or Kick.
func (s *Stream) TrySend(message []byte, end bool) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	leading := max(len(message)-1, 0) / maxFragment
	if s.sendError() != nil || s.unacknowledged+leading*(maxFragment+frameCost) >= s.sendWindow ||
		len(s.conn.out) > softBacklog {
		return false
	}
	for range leading {
		s.appendData(message[:maxFragment], 0)
		message = message[maxFragment:]
	}
	s.appendData(message, flagMessage|flagIf(end, flagEnd))
	return true
}

// Full reports whether the peer must catch up before more can be sent.
func (s *Stream) Full() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.unacknowledged >= s.sendWindow
}

// AwaitRoom returns once the stream is not Full, or has failed.
func (s *Stream) AwaitRoom() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.awaitCredit()
	return s.err
}

func (s *Stream) awaitCredit() {
	for s.unacknowledged >= s.sendWindow && s.sendError() == nil {
		s.conn.Kick()
		s.changed.Wait()
	}
}

// End tells the peer that no more messages will come.
func (s *Stream) End() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.sendError() == nil {
		s.appendData(nil, flagEnd)
		s.conn.Kick()
	}
}

// Receive returns the next message, which is the caller's to keep. After the
// last it returns io.EOF if the peer ended the stream, or else a *Reset or the
// connection's error.
func (s *Stream) Receive() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.receive()
}

func (s *Stream) receive() ([]byte, error) {
	var message []byte
	for {
		for len(s.inbox) == 0 {
			if s.gotEnd {
				return nil, io.EOF
			}
			if s.err != nil {
				return nil, s.err
			}
			s.changed.Wait()
		}
		next := s.takeFragment()
		if len(message)+len(next.data) > s.messageLimit {
			return nil, fmt.Errorf("a message is over the limit of %d bytes", s.messageLimit)
		}
		if message == nil {
			message = next.data
		} else {
			message = Append(message, next.data)
			Recycle(next.data)
		}
		if next.last {
			return message, nil
		}
	}
}

// Ready reports whether Receive would return without waiting.
func (s *Stream) Ready() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.gotEnd || s.err != nil || len(s.inbox) > 0 && s.inbox[0].last
}

// ReceiveLater passes on what Receive returns, and does not wait for it. The callback may run on the connection's
// reader, so it must not block.
func (s *Stream) ReceiveLater(callback func([]byte, error)) {
	c := s.conn
	c.mu.Lock()
	if s.receiver != nil { // one receiver at a time is the rule, so this need not be quick
		c.mu.Unlock()
		go func() { callback(s.Receive()) }()
		return
	}
	s.receiver = callback
	s.serveReceiver()
	c.mu.Unlock()
}

// serveReceiver calls the callback of ReceiveLater, if something has come for it. Hold c.mu, which it may let go.
func (s *Stream) serveReceiver() {
	callback := s.receiver
	if callback == nil || len(s.inbox) == 0 && !s.gotEnd && s.err == nil {
		return
	}
	s.receiver = nil
	if s.err != nil || len(s.inbox) == 0 || !s.inbox[0].last {
		go func() { callback(s.Receive()) }()
		return
	}
	message, err := s.receive()
	s.conn.mu.Unlock()
	defer s.conn.mu.Lock()
	callback(message, err)
}

// Close abandons what is left of the stream. The peer still gets what was sent.
func (s *Stream) Close() { s.Reset("", "") }

// Reset is Close with a reason, which the peer gets as a *Reset.
func (s *Stream) Reset(code, message string) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[s.id] == s {
		c.appendReset(s.id, code, message)
	}
	if s.receiveWindow == wideWindow {
		c.wide = c.wide - 1
		s.receiveWindow = window
	}
	s.inbox = nil
	s.gotEnd = false
	s.abort(ErrClosed)
}

func (s *Stream) sendError() error {
	if s.err == nil && s.sentEnd {
		return ErrClosed
	}
	return s.err
}

func (s *Stream) appendData(data []byte, flags byte) {
	c := s.conn
	if slot, ok := c.outbound.put(data); ok {
		c.out = appendReference(c.out, s.id, flags, slot, len(data))
	} else {
		c.out = appendHeader(c.out, len(data), s.id, kindData, flags)
		c.writeOrBuffer(data)
	}
	s.unacknowledged += len(data) + frameCost
	s.sentEnd = flags&flagEnd != 0
	if s.sentEnd && s.gotEnd {
		c.forget(s)
	}
}

func (s *Stream) deliver(flags byte, data []byte) error {
	if s.gotEnd {
		return violation("data after the end of stream %d", s.id)
	}
	if flags&flagMessage != 0 || len(data) > 0 {
		if s.unread >= s.receiveWindow {
			return violation("data past the window of stream %d", s.id)
		}
		s.unread += len(data) + frameCost
		s.inbox = append(s.inbox, fragment{data, flags&flagMessage != 0})
	}
	s.gotEnd = flags&flagEnd != 0
	if s.gotEnd && s.sentEnd {
		s.conn.forget(s)
	}
	return nil
}

func (s *Stream) takeFragment() fragment {
	next := s.inbox[0]
	s.inbox[0] = fragment{}
	s.inbox = s.inbox[1:]
	s.owed += len(next.data) + frameCost
	c := s.conn
	if s.owed >= s.receiveWindow/2 && !s.gotEnd && s.err == nil {
		if s.receiveWindow == window && c.wide < maxWide {
			c.wide = c.wide + 1
			s.receiveWindow = wideWindow
			c.out = appendHeader(c.out, 0, s.id, kindWiden, 0)
		}
		c.out = binary.LittleEndian.AppendUint32(appendHeader(c.out, 4, s.id, kindCredit, 0), uint32(s.owed))
		s.unread = s.unread - s.owed
		s.owed = 0
		c.Kick()
	}
	return next
}

// abort fails the stream and returns the callback to run once unlocked, if any.
func (s *Stream) abort(err error) func() {
	if s.err != nil {
		return nil
	}
	s.err = err
	s.conn.forget(s)
	s.changed.Broadcast()
	s.serveReceiver() // after a failure it keeps the lock
	return s.onAbort
}
