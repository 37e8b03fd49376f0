package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	maxReadFile = 256 << 20
	maxReadDir  = 100_000
)

// FileInfo describes a file in a sandbox.
type FileInfo struct {
	Name       string      `json:"name"`
	Type       string      `json:"type"` // "file", "directory", "symlink" or "other"
	SizeBytes  int64       `json:"sizeBytes"`
	Mode       fs.FileMode `json:"mode"` // the permission bits
	ModifiedAt time.Time   `json:"modifiedAt"`
	Target     string      `json:"target,omitempty"` // of a symlink
}

// Skipped is something that a copy left out.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// CopyOption changes what CopyIn or CopyOut does.
type CopyOption string

// KeepOwners gives each copy the user and group ids that its source has. To the host, that takes root.
const KeepOwners CopyOption = "keep-owners"

// ReadFile returns what a file of up to 256 MiB holds.
//
// Here and in the other file calls, a relative name is beneath /workspace, and
// links and ".." resolve as in the sandbox and never lead out of it. The calls
// have the rights of the sandbox's root over files of any owner, need no program
// in the sandbox, and start it if it has stopped. They refuse devices, FIFOs,
// sockets, /proc and /sys with ErrInvalid, and otherwise fail as package os does.
func (s *Sandbox) ReadFile(ctx context.Context, name string) (content []byte, err error) {
	err = s.onFiles(ctx, name, reading, func(root confined.Root, path string) error {
		file, err := root.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Size() > maxReadFile {
			return errorOf(ErrInvalid, "%s is over the limit of %v; stream it with OpenFile, or copy it out",
				path, units.Bytes(maxReadFile))
		}
		content = make([]byte, info.Size())
		n, err := io.ReadFull(file, content)
		content = content[:n]
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // it shrank
			return nil
		}
		return err
	})
	return content, err
}

// OpenFile opens a file to read. The sandbox decides how long it is, so bound what you read.
func (s *Sandbox) OpenFile(ctx context.Context, name string) (io.ReadCloser, error) {
	var file *os.File
	err := s.onFiles(ctx, name, reading, func(root confined.Root, path string) (err error) {
		file, err = root.Open(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// WriteFile replaces what a file holds. It makes the file and the folders above it if need be.
func (s *Sandbox) WriteFile(ctx context.Context, name string, content []byte) error {
	return s.WriteFileFrom(ctx, name, bytes.NewReader(content))
}

// WriteFileFrom is WriteFile for a stream.
func (s *Sandbox) WriteFileFrom(ctx context.Context, name string, content io.Reader) error {
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error {
		return root.Write(ctx, path,
			content)
	})
}

// Stat describes a file, and does not follow a link at the end of its name.
func (s *Sandbox) Stat(ctx context.Context, name string) (info FileInfo, err error) {
	err = s.onFiles(ctx, name, reading, func(root confined.Root, path string) error {
		entry, err := root.Stat(path)
		if err == nil {
			info = fileInfo(entry)
		}
		return err
	})
	return info, err
}

// ReadDir describes what a folder of up to 100,000 entries holds, in order of name.
func (s *Sandbox) ReadDir(ctx context.Context, name string) ([]FileInfo, error) {
	infos := []FileInfo{}
	err := s.onFiles(ctx, name, reading, func(root confined.Root, path string) error {
		entries, err := root.ReadDir(path, maxReadDir)
		for _, entry := range entries {
			infos = append(infos, fileInfo(entry))
		}
		return err
	})
	return infos, err
}

// Mkdir makes a folder and those above it, unless it exists.
func (s *Sandbox) Mkdir(ctx context.Context, name string) error {
	return s.onFiles(ctx, name, writing, confined.Root.Mkdir)
}

// RemoveFile removes a file, a link or an empty folder.
func (s *Sandbox) RemoveFile(ctx context.Context, name string) error {
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error {
		return root.Remove(ctx, path,
			false)
	})
}

// RemoveAll removes a file or a tree, if it exists. It follows no link, and refuses a mount point such as /workspace.
func (s *Sandbox) RemoveAll(ctx context.Context, name string) error {
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error {
		if err := root.Remove(ctx, path, true); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// CopyIn copies a file or a tree from the host, by the rules of `cp -r`: into
// name if that is a folder, and else as name. A source that ends in "/." gives
// its contents. Missing folders are made. Set-id bits are dropped, and special files skipped.
func (s *Sandbox) CopyIn(
	ctx context.Context, hostPath, name string, options ...CopyOption,
) (skipped []Skipped, err error) {
	source, err := s.m.hostPath(hostPath)
	if err != nil {
		return nil, err
	}
	err = s.onFiles(ctx, name, writing, func(root confined.Root, target string) (err error) {
		skipped, err = runCopy(ctx, options, confined.Copy{
			From: confined.Host{}, Source: source, To: root, Target: target, Name: copyName(hostPath),
		})
		return err
	})
	return skipped, err
}

// CopyOut is CopyIn the other way. The copy belongs to the caller, and lacks any link that could lead out of it.
func (s *Sandbox) CopyOut(
	ctx context.Context, name, hostPath string, options ...CopyOption,
) (skipped []Skipped, err error) {
	target, err := s.m.hostPath(hostPath)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(hostPath, "/") {
		target += "/"
	}
	err = s.onFiles(ctx, name, reading, func(root confined.Root, source string) (err error) {
		skipped, err = runCopy(ctx, options, confined.Copy{
			From: root, Source: source, To: confined.Host{}, Target: target, Name: copyName(sandboxPath(name)),
		})
		return err
	})
	return skipped, err
}

// copyName is empty for a source that stands for its contents.
func copyName(source string) string {
	name := path.Base(source)
	if name != "." && name != ".." && name != "/" {
		return name
	}
	return ""
}

func runCopy(ctx context.Context, options []CopyOption, copy confined.Copy) ([]Skipped, error) {
	copy.KeepOwners = slices.Contains(options, KeepOwners)
	left, err := copy.Run(ctx)
	skipped := []Skipped{}
	for _, item := range left {
		skipped = append(skipped, Skipped(item))
	}
	return skipped, err
}

func fileInfo(entry confined.Entry) FileInfo {
	kind := "other"
	switch entry.Mode().Type() {
	case 0:
		kind = "file"
	case fs.ModeDir:
		kind = "directory"
	case fs.ModeSymlink:
		kind = "symlink"
	}
	return FileInfo{Name: entry.Name(), Type: kind, SizeBytes: entry.Size(), Mode: entry.Mode().Perm(),
		ModifiedAt: entry.ModTime().UTC(), Target: entry.Link}
}
