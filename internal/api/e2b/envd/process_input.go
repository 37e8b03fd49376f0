package envd

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
)

// SendInput writes to a process's standard input or its terminal, and waits while it does not read.
func (p processes) SendInput(ctx context.Context, request *wire.SendInputRequest) (*wire.Nothing, error) {
	process, err := p.find(ctx, request.GetProcess(), isLive)
	if err != nil {
		return nil, err
	}
	return &wire.Nothing{}, process.write(ctx, request.GetInput())
}

// StreamInput is SendInput for many pieces, in order.
func (p processes) StreamInput(
	ctx context.Context, stream *connect.ClientStream[wire.StreamInputRequest],
) (*wire.Nothing, error) {
	var process selected
	for stream.Receive() {
		var err error
		switch event := stream.Msg().GetEvent().(type) {
		case *wire.StreamInputRequest_Start:
			process, err = p.find(ctx, event.Start.GetProcess(), isLive)
		case *wire.StreamInputRequest_Data:
			err = process.write(ctx, event.Data.GetInput())
		}
		if err != nil {
			return nil, err
		}
		visitOf(ctx).memory.settle()
	}
	return &wire.Nothing{}, stream.Err()
}

// write opens the input for each piece, because an input that is held open would keep CloseStdin from ending it.
func (s selected) write(ctx context.Context, piece *wire.Input) error {
	_, isForTerminal := piece.GetInput().(*wire.Input_Pty)
	switch {
	case s.Detached == nil:
		return invalidf("the stream must name its process in a start event first")
	case piece.GetInput() == nil:
		return invalidf("the input has neither stdin nor pty")
	case isForTerminal && !s.hasTerminal:
		return invalidf("the process has no terminal; send its input as stdin")
	case !isForTerminal && s.hasTerminal:
		return invalidf("the process has a terminal; send its input as pty")
	}
	data := piece.GetStdin()
	if isForTerminal {
		data = piece.GetPty()
	}
	err := s.WriteInput(ctx, data)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.EIO) {
		return failf(connect.CodeFailedPrecondition, "the process has closed its input")
	}
	return cmp.Or(ctx.Err(), err)
}

// CloseStdin ends a process's standard input.
func (p processes) CloseStdin(ctx context.Context, request *wire.ProcessRequest) (*wire.Nothing, error) {
	process, err := p.find(ctx, request.GetProcess(), isLive)
	if err != nil {
		return nil, err
	}
	return &wire.Nothing{}, process.CloseStdin(ctx)
}

// Update resizes a process's terminal.
func (p processes) Update(ctx context.Context, request *wire.UpdateRequest) (*wire.Nothing, error) {
	size, err := terminalOf(request.GetPty())
	if err != nil {
		return nil, err
	}
	process, err := p.find(ctx, request.GetProcess(), isLive)
	if err != nil || size == nil {
		return &wire.Nothing{}, err
	}
	return &wire.Nothing{}, process.Resize(ctx, *size)
}
