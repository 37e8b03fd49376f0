//go:build v8

package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// maxUnsent bounds what an isolate may write without waiting for the host. Each message counts 64 bytes more.
const (
	maxUnsent       = 64 << 20
	messageOverhead = 64
)

// channel is a stream as JavaScript uses it: writing never blocks, so what cannot be sent yet is queued.
type channel struct {
	stream *wire.Stream
	task   *task // that opened it
	owner  *task // with whose end it closes; only the isolate's loop uses this

	mu       sync.Mutex
	backlog  queue[[]byte]
	draining chan struct{} // non-nil while a goroutine sends the backlog
	ending   bool
	closing  bool
	err      error
}

// send reports whether the message went at once and the next can follow.
func (c *channel) send(message []byte, last bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil || c.ending {
		return false
	}
	c.ending = last
	if c.draining == nil {
		if c.stream.TrySend(message, last) {
			return last || !c.stream.Full()
		}
		c.draining = make(chan struct{})
		go c.drain()
	}
	c.backlog.push(wire.Append(nil, message))
	c.task.isolate.unsent.Add(int64(len(message) + messageOverhead))
	return false
}

func (c *channel) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.backlog.len() > 0 {
		message := c.backlog.pop()
		if c.err == nil {
			c.mu.Unlock()
			err := c.stream.Send(message)
			c.mu.Lock()
			c.err = err
		}
		c.task.isolate.unsent.Add(-int64(len(message) + messageOverhead))
		wire.Recycle(message)
	}
	close(c.draining)
	c.draining = nil
	c.settle()
}

// settle passes on an end or a close once the backlog is gone. Hold c.mu.
func (c *channel) settle() {
	if c.draining != nil {
		return
	}
	if c.ending {
		c.stream.End()
	}
	if c.closing {
		c.stream.Close()
	}
}

func (c *channel) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ending = true
	c.settle()
}

// finish ends and closes the stream after its backlog, which has until the task's deadline.
func (c *channel) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ending = true
	c.closing = true
	c.settle()
	drained := c.draining
	deadline := c.task.deadline
	if drained != nil && deadline != 0 {
		go func() {
			select {
			case <-drained:
			case <-time.After(deadline - now()):
				c.stream.Reset(jsproto.CodeTimeout, c.task.program.Limits.Exceeded(jsproto.CodeTimeout))
			}
		}()
	}
}

func (c *channel) close() { c.stream.Close() }

func (c *channel) awaitDrained(ctx context.Context) (any, error) {
	c.mu.Lock()
	drained := c.draining
	c.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
	err := c.stream.AwaitRoom() // the end of the task closes the stream, which ends this
	c.mu.Lock()
	defer c.mu.Unlock()
	return nil, hostError(cmp.Or(c.err, err))
}

func hostError(err error) error {
	if err == nil {
		return nil
	}
	code := ""
	if reset, ok := errors.AsType[*wire.Reset](err); ok {
		code = reset.Code
	}
	return &op.Error{Message: err.Error(), Properties: map[string]any{"code": code}}
}

// join returns two buffers as one, which is valid until the next call.
func (iso *isolate) join(first, second []byte) []byte {
	if len(second) == 0 {
		return first
	}
	joined := append(append(iso.joined[:0], first...), second...)
	if cap(joined) <= 256<<10 {
		iso.joined = joined
	}
	return joined
}

func channelOf(c *op.Call) *channel { return c.Task.(*task).isolate.channels[uint32(c.Int(0))] }

func openChannel(t *task, c *op.Call) (any, error) {
	if t.ended {
		return nil, hostError(wire.ErrClosed)
	}
	opening := wire.Opening{Service: c.String(0), Program: t.program.stream.ID(), Header: c.Bytes(1)}
	if t.own.stream != nil {
		opening.Task = t.own.stream.ID()
	}
	stream, err := t.program.worker.conn.Open(opening, false, nil)
	if err != nil {
		return nil, hostError(err)
	}
	id := t.isolate.newID()
	opened := &channel{stream: stream, task: t}
	t.addChannel(id, opened)
	t.isolate.channels[id] = opened
	return int(id), nil
}

func (t *task) addChannel(id uint32, added *channel) {
	if t.channels == nil {
		t.channels = map[uint32]*channel{}
	}
	t.channels[id] = added
	added.owner = t
}

func init() {
	register("stream.open", openChannel)
	register("stream.write", func(t *task, c *op.Call) (any, error) {
		if t.isolate.unsent.Load() > maxUnsent {
			return nil, op.Errorf(
				"RangeError",
				"more than %d MiB has been written and not yet sent; wait for the reader",
				maxUnsent>>20,
			)
		}
		channel := channelOf(c)
		return channel != nil && channel.send(t.isolate.join(c.Bytes(1), c.Bytes(2)), false), nil
	})
	op.RegisterAsync("stream.drained", func(c *op.Call) (op.Work, error) {
		if channel := channelOf(c); channel != nil {
			return channel.awaitDrained, nil
		}
		return nil, hostError(wire.ErrClosed)
	})
	register("stream.end", func(_ *task, c *op.Call) (any, error) {
		if channel := channelOf(c); channel != nil {
			channel.end()
		}
		return nil, nil
	})
	register("stream.close", func(t *task, c *op.Call) (any, error) {
		if channel := channelOf(c); channel != nil {
			delete(t.isolate.channels, uint32(c.Int(0)))
			if channel.owner != nil {
				delete(channel.owner.channels, uint32(c.Int(0)))
			}
			channel.close()
		}
		return nil, nil
	})
}
