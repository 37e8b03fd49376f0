//go:build v8

package engine

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// readMode is the same as in the prelude's core/stream.ts.
type readMode int

const (
	readBytes readMode = iota
	readText
	readMarkedText // text if the message is textMark and well-formed UTF-8, or else bytes
)

const textMark = 'T'

// readChannel is an asynchronous op that needs no goroutine of its own for a message that arrives whole.
// Starting one wakes a thread, which costs more than a small message does.
func readChannel(t *task, c *op.Call) (any, error) {
	iso := t.isolate
	waiter := c.Int(0)
	channel := iso.channels[uint32(c.Int(1))]
	mode := readMode(c.Int(2))
	switch {
	case t.ended:
		return nil, nil
	case iso.asyncOps >= maxAsyncOps:
		return nil, errTooManyOps
	case channel == nil:
		return nil, hostError(wire.ErrClosed)
	}
	iso.asyncOps++
	t.pending++
	settle := func(message []byte, err error) {
		iso.post(event{kind: eventSettle, task: t, waiter: waiter, result: mode.value(message, err)})
	}
	channel.stream.ReceiveLater(settle)
	return nil, nil
}

func (mode readMode) value(message []byte, err error) op.Value {
	switch {
	case errors.Is(err, io.EOF):
		return op.Value{Kind: op.KindNull}
	case err != nil:
		return errorValue(hostError(err))
	case mode == readText, mode == readMarkedText && len(message) > 0 && message[0] == textMark && utf8.Valid(message):
		return op.Value{Kind: op.KindString, Data: message}
	}
	return op.Value{Kind: op.KindBytes, Data: message}
}

func init() { register("stream.read", readChannel) }
