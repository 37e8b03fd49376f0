package rootfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

const (
	defaultMaxImageBytes = 32 << 30
	maxImageEntries      = 2_000_000
)

// Resolve finds the image that ref names: Host (or ""), Scratch, the digest of
// a stored image, a registry reference, "oci:PATH[:TAG]" or "docker-archive:PATH[:NAME:TAG]".
// A registry is asked only if the store lacks the reference. A path is read
// each time, for as long as it exists.
func (s *Store) Resolve(ctx context.Context, ref string) (Image, error) {
	switch ref {
	case "", Host:
		return Image{Ref: Host, Digest: Host}, nil
	case Scratch:
		return Image{Ref: Scratch, Digest: Scratch}, nil
	}
	if _, ok := digestHex(ref); ok {
		record, err := s.readImage(ref)
		if errors.Is(err, os.ErrNotExist) {
			err = errorOf(ErrNoImage, "no stored image has the digest %s; `nativesandbox images` lists them", ref)
		}
		return record.image(ref), err
	}
	source, name, err := parseRef(ref)
	if err != nil {
		return Image{}, err
	}
	if source.Transport == pullproto.Registry || !exists(source.Location) {
		image, err := s.lookUp(name)
		if err == nil {
			return s.withStartup(ctx, source, image), nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			return image, err
		}
	}
	return s.Pull(ctx, ref)
}

// Pull asks the source which image ref names now, and unpacks it unless the store has it.
func (s *Store) Pull(ctx context.Context, ref string) (Image, error) {
	_, isDigest := digestHex(ref)
	if isDigest || ref == "" || ref == Host || ref == Scratch {
		return s.Resolve(ctx, ref)
	}
	source, name, err := parseRef(ref)
	if err != nil {
		return Image{}, err
	}
	image, err := s.pull(ctx, source, name)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return Image{}, fmt.Errorf("pull %s: %w", name, err)
	}
	return image, nil
}

func (s *Store) pull(ctx context.Context, source pullproto.Source, name string) (Image, error) {
	if _, err := maxImageBytes(); err != nil {
		return Image{}, err
	}
	helper, err := s.startHelper(ctx)
	if err != nil {
		return Image{}, err
	}
	defer helper.stop()
	found, err := helper.ask(pullproto.Find{Version: pullproto.Version, Source: source})
	if err != nil {
		return Image{}, err
	}
	if source.Guarded != nil && liesOnDefaultRoot(found) {
		return Image{}, errorOf(ErrInvalid, "it is a snapshot of the default root, which only the operator may pull")
	}
	record, err := s.storeImage(ctx, helper, found)
	if err != nil {
		return Image{}, err
	}
	return record.image(name), s.setName(name, found.Digest)
}

func liesOnDefaultRoot(found pullproto.Reply) bool {
	return found.Snapshot != nil && found.Snapshot.IsOfDefaultRoot()
}

// storeImage has the helper unpack the image that it found, unless the store has it.
func (s *Store) storeImage(ctx context.Context, helper *helper, found pullproto.Reply) (imageRecord, error) {
	layer, err := s.imageDir(found.Digest)
	if err != nil {
		return imageRecord{}, err
	}
	err = s.addLayer(ctx, layer, func(dir, scratch string) error {
		defer helper.stop() // before the folder is moved or removed
		return s.fillImage(helper, found, dir, scratch)
	})
	if err != nil {
		return imageRecord{}, err
	}
	record, err := s.readImage(found.Digest)
	if err == nil && record.Startup == nil {
		record.Startup = &found.Startup
		err = writeJSON(filepath.Join(layer, imageFile), record)
	}
	return record, err
}

func (s *Store) fillImage(helper *helper, found pullproto.Reply, dir, scratch string) error {
	request, err := s.newUnpack(scratch)
	if err != nil {
		return err
	}
	record := imageRecord{
		Version:     imageVersion,
		Digest:      found.Digest,
		Env:         found.Env,
		Startup:     &found.Startup,
		KeepsOwners: request.Owners != nil,
	}
	if liesOnDefaultRoot(found) {
		record.Parts, record.Bytes, err = s.unpackParts(helper, found, dir, scratch)
	} else {
		record.Diffs, record.Bytes, err = s.unpackLayers(helper, found.Layers, request, dir)
	}
	if err != nil {
		return err
	}
	record.PulledAt = time.Now().UTC()
	if err := writeJSON(filepath.Join(dir, imageFile), record); err != nil {
		return err
	}
	return syncFileSystem(dir)
}

func (s *Store) newUnpack(scratch string) (pullproto.Unpack, error) {
	limit, err := maxImageBytes()
	request := pullproto.Unpack{Scratch: scratch, MaxBytes: limit, MaxEntries: maxImageEntries}
	if userns.HasManyIDs() {
		request.Owners = new(userns.MapOf(s.owner.UID, s.owner.GID))
	}
	return request, err
}

func maxImageBytes() (int64, error) {
	text := os.Getenv(pullproto.SizeVariable)
	if text == "" {
		return defaultMaxImageBytes, nil
	}
	size, err := units.Parse(text)
	if err != nil {
		return 0, errorOf(ErrInvalid, "%s: %w", pullproto.SizeVariable, err)
	}
	return size.Bytes(), nil
}

// syncFileSystem keeps a power cut from leaving an image that is published but not whole.
func syncFileSystem(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

// helper is a nativesandbox-full that pulls or pushes one image.
type helper struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	replies *json.Decoder
}

func (s *Store) startHelper(ctx context.Context) (*helper, error) {
	return s.startHelperWith(ctx, userns.StartAsCaller)
}

func (s *Store) startHelperWith(ctx context.Context, start func(*exec.Cmd) error) (*helper, error) {
	path, err := libexec.Find(s.Libexec, libexec.Full)
	if err != nil {
		return nil, errorOf(ErrUnsupported, "%w", err)
	}
	cmd := exec.CommandContext(ctx, path, pullproto.Command)
	cmd.Stderr = s.Progress
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &helper{cmd, stdin, json.NewDecoder(stdout)}, start(cmd)
}

func (h *helper) ask(request any) (reply pullproto.Reply, err error) {
	err = json.NewEncoder(h.stdin).Encode(request)
	if err == nil {
		err = h.replies.Decode(&reply)
	}
	switch {
	case err != nil:
		h.stop()
		return reply, fmt.Errorf("the pull helper ended early (%v); try again", h.cmd.ProcessState)
	case reply.Invalid:
		return reply, errorOf(ErrInvalid, "%s", reply.Error)
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

func (h *helper) stop() {
	if h.cmd.ProcessState == nil {
		_ = h.cmd.Process.Signal(syscall.SIGKILL)
		_ = h.cmd.Wait()
	}
}
