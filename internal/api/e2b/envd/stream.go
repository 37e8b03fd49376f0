package envd

import (
	"context"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"
)

const defaultKeepAlive = 90 * time.Second

// liveStream is a stream to a client that gets a keepalive whenever it has been idle.
type liveStream[Message any] struct {
	stream    *connect.ServerStream[Message]
	keepAlive *Message
	interval  time.Duration

	mutex sync.Mutex
	idle  *time.Timer // nil before the first message, which may not be a keepalive
	ended bool
}

// newLiveStream takes the interval from the request. The caller must end the stream before it returns.
func newLiveStream[Message any](
	ctx context.Context, stream *connect.ServerStream[Message], keepAlive *Message,
) *liveStream[Message] {
	interval := defaultKeepAlive
	seconds, err := strconv.ParseUint(visitOf(ctx).request.Header.Get("Keepalive-Ping-Interval"), 10, 16)
	if err == nil && seconds > 0 {
		interval = time.Duration(seconds) * time.Second
	}
	stream.ResponseHeader().Set("X-Accel-Buffering", "no") // for a proxy in front of the server
	return &liveStream[Message]{stream: stream, keepAlive: keepAlive, interval: interval}
}

// send waits while the client does not read.
func (s *liveStream[Message]) send(message *Message) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended {
		return nil
	}
	if err := s.stream.Send(message); err != nil {
		return err
	}
	if s.idle == nil {
		s.idle = time.AfterFunc(s.interval, func() { _ = s.send(s.keepAlive) })
	}
	s.idle.Reset(s.interval)
	return nil
}

func (s *liveStream[Message]) end() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ended = true
	if s.idle != nil {
		s.idle.Stop()
	}
}
