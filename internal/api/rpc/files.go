package rpc

import (
	"context"
	"io"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// readFile sends the file as frames.
func (c call) readFile(ctx context.Context, p readFileParams) error {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return err
	}
	file, err := c.service.OpenFile(ctx, c.who, found, p.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return api.FileError{Path: p.Path, Err: err}
	}
	if info.Size() > maxFileBytes {
		const problem = "%s is over the limit of %v; copy it with `nativesandbox cp`"
		return refusef(problem, p.Path, units.Bytes(maxFileBytes))
	}
	if _, err := io.Copy(c.stream(stdoutFrame, nil), io.LimitReader(file, info.Size())); err != nil {
		return api.FileError{Path: p.Path, Err: err}
	}
	return nil
}

func (c call) writeFile(ctx context.Context, p writeFileParams) error {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return err
	}
	return c.service.WriteFile(ctx, c.who, found, p.Path, p.Data)
}
