package envd

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"syscall"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// metadataPrefix starts the names of the extended attributes that are a file's metadata.
const metadataPrefix = "user.e2b."

// filesystem is the Filesystem service.
type filesystem struct {
	*Handler

	mutex    sync.Mutex
	watchers map[string]*polledWatcher
}

// Stat describes a file.
func (f *filesystem) Stat(ctx context.Context, request *wire.PathRequest) (*wire.EntryResponse, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	found, err := as.describe(ctx, as.resolve(request.GetPath()))
	if errors.Is(err, syscall.ENOTDIR) { // nothing exists beneath a file, and the SDKs' `exists` asks this way
		return nil, failf(connect.CodeNotFound, "%v", err)
	}
	return found, err
}

func (u user) describe(ctx context.Context, name string) (*wire.EntryResponse, error) {
	details, err := u.files.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	return &wire.EntryResponse{Entry: entryOf(details)}, nil
}

// MakeDir makes a folder and those above it.
func (f *filesystem) MakeDir(ctx context.Context, request *wire.PathRequest) (*wire.EntryResponse, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	name := as.resolve(request.GetPath())
	found, err := as.describe(ctx, name)
	switch {
	case found.GetEntry().GetType() == wire.FileType_FILE_TYPE_DIRECTORY:
		return nil, failf(connect.CodeAlreadyExists, "the directory %.200q already exists", name)
	case err == nil:
		return nil, invalidf("%.200q already exists, and is not a directory", name)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if err := as.files.Mkdir(ctx, name); err != nil {
		return nil, err
	}
	return as.describe(ctx, name)
}

// Move renames a file or a folder, and makes the folders above its new name.
func (f *filesystem) Move(ctx context.Context, request *wire.MoveRequest) (*wire.EntryResponse, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	destination := as.resolve(request.GetDestination())
	if err := as.files.Rename(ctx, as.resolve(request.GetSource()), destination); err != nil {
		return nil, err
	}
	return as.describe(ctx, destination)
}

// Remove removes a file or a tree, if it exists.
func (f *filesystem) Remove(ctx context.Context, request *wire.PathRequest) (*wire.Empty, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, as.files.Remove(ctx, as.resolve(request.GetPath()), true)
}

// ListDir describes a tree to a depth, depth first and in order of name.
func (f *filesystem) ListDir(ctx context.Context, request *wire.ListDirRequest) (*wire.ListDirResponse, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	memory := visitOf(ctx).memory
	response := &wire.ListDirResponse{}
	depth := max(int(request.GetDepth()), 1)
	err = as.files.Walk(ctx, as.resolve(request.GetPath()), depth, func(details sandbox.FileDetails) error {
		entry := entryOf(details)
		response.Entries = append(response.Entries, entry)
		if memory.used > maxMessageBytes {
			return invalidf("the listing is over the limit of %d MiB; ask for less depth", maxMessageBytes>>20)
		}
		return memory.add(proto.Size(entry))
	})
	return response, err
}

var fileTypes = map[string]wire.FileType{
	"file":      wire.FileType_FILE_TYPE_FILE,
	"directory": wire.FileType_FILE_TYPE_DIRECTORY,
	"symlink":   wire.FileType_FILE_TYPE_SYMLINK,
	"other":     wire.FileType_FILE_TYPE_FILE, // the SDKs would leave one of no type out of a listing
}

var typeBits = map[string]fs.FileMode{"directory": fs.ModeDir, "symlink": fs.ModeSymlink, "other": fs.ModeIrregular}

// entryOf gives a link the type and the mode of what it leads to, if it leads anywhere.
func entryOf(details sandbox.FileDetails) *wire.Entry {
	entry := &wire.Entry{
		Name:         text(details.Name),
		Type:         fileTypes[details.Type],
		Path:         text(details.Path),
		Size:         details.SizeBytes,
		Mode:         uint32(details.Mode),
		Permissions:  (typeBits[details.Type] | details.Mode).String(),
		Owner:        text(details.Owner),
		Group:        text(details.Group),
		ModifiedTime: timestamppb.New(details.ModifiedAt),
		Metadata:     map[string]string{},
		IsSymlink:    details.Type == "symlink",
	}
	if !entry.ModifiedTime.IsValid() { // a sandbox can date a file past the year 9999
		entry.ModifiedTime = nil
	}
	if entry.IsSymlink {
		entry.SymlinkTarget = new(text(details.Target))
	}
	if resolved := details.Resolved; resolved != nil {
		entry.Type = fileTypes[resolved.Type]
		entry.Mode = uint32(resolved.Mode)
		entry.SymlinkTarget = new(text(resolved.Path))
	}
	for name, value := range details.Xattrs {
		if key, isMetadata := strings.CutPrefix(name, metadataPrefix); isMetadata {
			entry.Metadata[text(key)] = text(value)
		}
	}
	return entry
}
