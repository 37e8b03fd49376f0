package rpc

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// maxListedBytes bounds the paths and the links of one listing.
const maxListedBytes = 32 << 20

func fileInfoOf(details sandbox.FileDetails) fileInfo {
	info := fileInfo{
		Name:       details.Name,
		Path:       details.Path,
		Type:       details.Type,
		SizeBytes:  details.SizeBytes,
		Mode:       int(details.Mode),
		ModifiedAt: details.ModifiedAt,
		UID:        details.UID,
		GID:        details.GID,
		Owner:      details.Owner,
		Group:      details.Group,
		Target:     details.Target,
	}
	if _, err := info.ModifiedAt.MarshalText(); err != nil { // a sandbox can date a file past the year 9999
		info.ModifiedAt = time.Unix(0, 0).UTC()
	}
	return info
}

// onFiles calls do with the file calls of a sandbox.
func (c call) onFiles(ctx context.Context, t target, maker string, do func(api.Files) error) error {
	found, err := c.find(ctx, t)
	if err != nil {
		return err
	}
	return do(c.service.Files(c.who, found, maker))
}

func (c call) stat(ctx context.Context, p pathParams) (info fileInfo, err error) {
	err = c.onFiles(ctx, p.target, "", func(files api.Files) error {
		details, err := files.Describe(ctx, p.Path)
		info = fileInfoOf(details)
		return err
	})
	return info, err
}

func (c call) listFiles(ctx context.Context, p listFilesParams) ([]fileInfo, error) {
	const entryOverhead = 200
	infos := []fileInfo{}
	room := maxListedBytes
	visit := func(details sandbox.FileDetails) error {
		room -= entryOverhead + len(details.Name+details.Path+details.Target+details.Owner+details.Group)
		if room < 0 {
			return refusef("the listing is over the limit of %d MiB; ask for less depth", maxListedBytes>>20)
		}
		infos = append(infos, fileInfoOf(details))
		return nil
	}
	err := c.onFiles(ctx, p.target, "", func(files api.Files) error { return files.Walk(ctx, p.Path, p.Depth, visit) })
	return infos, err
}

func (c call) mkdir(ctx context.Context, p makeParams) error {
	return c.onFiles(ctx, p.target, p.User, func(files api.Files) error { return files.Mkdir(ctx, p.Path) })
}

func (c call) rename(ctx context.Context, p renameParams) error {
	return c.onFiles(ctx, p.target, "", func(files api.Files) error { return files.Rename(ctx, p.Path, p.NewPath) })
}

func (c call) removeFile(ctx context.Context, p removeFileParams) error {
	return c.onFiles(ctx, p.target, "", func(files api.Files) error { return files.Remove(ctx, p.Path, p.Recursive) })
}

func (c call) chown(ctx context.Context, p makeParams) error {
	return c.onFiles(ctx, p.target, "", func(files api.Files) error { return files.Chown(ctx, p.Path, p.User) })
}

func (c call) chmod(ctx context.Context, p chmodParams) error {
	if p.Mode < 0 || p.Mode > int(fs.ModePerm) {
		return refusef("mode must be from 0 to 0o777; for other bits, run chmod in the sandbox")
	}
	mode := fs.FileMode(p.Mode)
	return c.onFiles(ctx, p.target, "", func(files api.Files) error { return files.Chmod(ctx, p.Path, mode) })
}

// writeStream writes the call's input to a file.
func (c call) writeStream(ctx context.Context, p makeParams) error {
	c.endInputWith(ctx)
	return c.onFiles(ctx, p.target, p.User, func(files api.Files) error { return files.Write(ctx, p.Path, c.input) })
}

// readStream sends a file of any size as paced frames. It ends where the file did when it was opened.
func (c call) readStream(ctx context.Context, p pathParams) error {
	c.endInputWith(ctx)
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
	if err == nil {
		_, err = io.CopyBuffer(pacedStream{c}, io.LimitReader(file, info.Size()), make([]byte, maxFrameBytes))
	}
	return err
}

// watch sends an empty object once it is armed, and then each change, as paced frames of JSON.
func (c call) watch(ctx context.Context, p watchParams) error {
	c.endInputWith(ctx)
	frames := json.NewEncoder(pacedStream{c})
	options := sandbox.WatchOptions{
		Recursive: p.Recursive,
		OnReady:   func() { _ = frames.Encode(struct{}{}) }, // it fails only if the call has ended
	}
	return c.onFiles(ctx, p.target, "", func(files api.Files) error {
		return files.Watch(ctx, p.Path, options, func(change sandbox.FileChange) error {
			return frames.Encode(map[string]string{"name": change.Name, "kind": string(change.Kind)})
		})
	})
}
