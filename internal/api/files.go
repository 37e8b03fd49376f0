package api

import (
	"bytes"
	"context"
	"io"
	"io/fs"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// File is a sandbox's file, open for reading.
type File interface {
	fs.File
	io.ReaderAt
}

// FileError is a failure of a call on a file, as against one in finding its sandbox.
type FileError struct {
	Path string
	Err  error
}

func (e FileError) Error() string { return e.Err.Error() }
func (e FileError) Unwrap() error { return e.Err }

// onFile is on for a call whose failure is a FileError.
func (s *Service) onFile(
	ctx context.Context, who Principal, target Target, path string, do func(*sandbox.Sandbox) error,
) error {
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if err := do(sb); err != nil {
			return FileError{Path: path, Err: err}
		}
		return nil
	})
}

// OpenFile opens a sandbox's file. The caller closes it.
func (s *Service) OpenFile(ctx context.Context, who Principal, target Target, path string) (File, error) {
	var file File
	err := s.onFile(ctx, who, target, path, func(sb *sandbox.Sandbox) error {
		opened, err := sb.OpenFile(ctx, path)
		if err != nil {
			return err
		}
		file = opened.(File)
		return nil
	})
	return file, err
}

// WriteFile creates or replaces a sandbox's file, and makes the folders above it.
func (s *Service) WriteFile(ctx context.Context, who Principal, target Target, path string, content []byte) error {
	return s.Files(who, target, "").Write(ctx, path, bytes.NewReader(content))
}

// VisitDir calls visit with a folder's entries after the first skip, in order of name, until it returns false.
func (s *Service) VisitDir(
	ctx context.Context, who Principal, target Target, path string, skip int, visit func(sandbox.FileInfo) bool,
) error {
	return s.onFile(ctx, who, target, path, func(sb *sandbox.Sandbox) error {
		return sb.VisitDir(ctx, path, skip, visit)
	})
}

// CopyIn copies a host file or tree into a sandbox. The result is valid beside an error.
func (s *Service) CopyIn(
	ctx context.Context, who Principal, target Target, hostPath, path string, options ...sandbox.CopyOption,
) (Copied, error) {
	var copied Copied
	err := s.manage(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		copied.Skipped, err = sb.CopyIn(ctx, hostPath, path, options...)
		return err
	})
	return copied, err
}

// CopyOut copies a sandbox's file or tree to the host. The result is valid beside an error.
func (s *Service) CopyOut(
	ctx context.Context, who Principal, target Target, path, hostPath string, options ...sandbox.CopyOption,
) (Copied, error) {
	var copied Copied
	err := s.manage(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		copied.Skipped, err = sb.CopyOut(ctx, path, hostPath, options...)
		return err
	})
	return copied, err
}
