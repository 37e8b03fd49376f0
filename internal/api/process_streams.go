package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// StartAttached is StartDetached with a reader that gets all of the output. The caller closes it.
func (s *Service) StartAttached(
	ctx context.Context, who Principal, target Target, command sandbox.Command,
) (attached *sandbox.Attachment, err error) {
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		attached, err = sb.StartAttached(ctx, command)
		return err
	})
	return attached, err
}

// WriteInput writes to the process's standard input or its terminal. It waits while the process does not read.
func (d *Detached) WriteInput(ctx context.Context, data []byte) error {
	input, err := d.OpenInput(ctx)
	if err != nil {
		return err
	}
	defer input.Close()
	defer context.AfterFunc(ctx, func() { input.Close() })() // the process may never read
	_, err = input.Write(data)
	return err
}

// Resize changes the size of the process's terminal.
func (d *Detached) Resize(ctx context.Context, size sandbox.TerminalSize) error {
	input, err := d.OpenInput(ctx)
	if err != nil {
		return err
	}
	defer input.Close()
	return input.Resize(size)
}
