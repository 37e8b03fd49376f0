package rpc

import (
	"context"
	"io"
)

// feed writes to the input of another call, and waits while that does not read. It says whether more is wanted.
func (c call) feed(ctx context.Context, p feedParams) (bool, error) {
	c.mu.Lock()
	input := c.inputs[p.Call]
	c.mu.Unlock()
	if input == nil {
		return false, nil
	}
	if p.End {
		return false, input.Close()
	}
	_, err := input.Write(p.Data) // the end of that call ends the wait
	return err == nil, ctx.Err()
}

// endInputWith has a cancellation end a wait for input. A command does without,
// since it would take that for the end of its input, and could act on half of it.
func (c call) endInputWith(ctx context.Context) {
	context.AfterFunc(ctx, func() { c.input.Close() })
}

// awaitDemand waits until the client is ready for another frame, for each of which it feeds the call one byte.
// The calls share one pipe, so a client cannot hold back just one of them by not reading.
func (c call) awaitDemand() error {
	_, err := io.ReadFull(c.input, make([]byte, 1))
	return err
}

// pacedStream is a stream that sends each write when the client asks for one.
type pacedStream struct{ call call }

func (s pacedStream) Write(data []byte) (int, error) {
	if err := s.call.awaitDemand(); err != nil {
		return 0, err
	}
	return s.call.stream(stdoutFrame, nil).Write(data)
}
