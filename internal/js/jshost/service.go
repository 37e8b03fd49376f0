package jshost

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

const maxCallMessage = 16 << 20

// Service does on the host what the prelude asks for with openStream. It runs on a
// goroutine of its own, and ctx ends when JavaScript closes the stream or its task ends.
// Returning nil ends the stream; an error rejects the prelude's read with a
// HostError, whose code is that of a *Failure.
type Service func(ctx context.Context, call *Call) error

// Call is one use of a service. Its messages are limited to 16 MiB.
type Call struct {
	*wire.Stream
	Header []byte
	// Value is what Program.Start was given. It is nil for background work.
	Value any
	// TaskID tells tasks apart. It is 0 for background work.
	TaskID uint32
	calls  *atomic.Int64
}

// Count adds one to the number of calls that this call's task has made, and returns
// it. Background work, and tasks that the host has closed, share one count, which is renewed.
func (c *Call) Count() int { return int(c.calls.Add(1)) }

func (w *Worker) serveCall(stream *wire.Stream, opening wire.Opening) {
	program, _ := w.conn.Value(opening.Program).(*Program)
	if program == nil || program.config.Services[opening.Service] == nil {
		stream.Reset("ENOSYS", fmt.Sprintf("%q is not available to this program", opening.Service))
		return
	}
	stream.LimitMessages(maxCallMessage)
	call := &Call{Stream: stream, Header: opening.Header, calls: program.calls.current(time.Now())}
	task, ok := w.conn.Value(opening.Task).(*Task)
	if ok && task.program == program {
		call.Value = task.value
		call.TaskID = opening.Task
		call.calls = &task.calls
	}
	// A stream that the worker resets no longer counts on the wire, but its service may still be running.
	if w.serving.Add(1) > 2*maxOpenCalls {
		w.serving.Add(-1)
		stream.Reset(wire.CodeTooManyStreams, "too many calls are in progress")
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	stream.OnAbort(cancel)
	go func() {
		defer w.serving.Add(-1)
		defer cancel()
		err := program.config.Services[opening.Service](ctx, call)
		if failure, ok := errors.AsType[*Failure](err); ok {
			stream.Reset(failure.Code, failure.Message)
		} else if err != nil {
			stream.Reset("", err.Error())
		} else {
			stream.End()
			stream.Close()
		}
	}()
}
