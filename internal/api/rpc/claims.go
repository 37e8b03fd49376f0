package rpc

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

// A sandbox's name cannot say whose it is: "acme-eu-job" is "eu-job" of the prefix "acme", and "job" of "acme-eu".
// So the first pair to use a name claims it, and any other pair gets a spare name. sdk/src/names.ts reads claims too.
const (
	// claimLink is in a sandbox's folder, and its target is the owner, as "PREFIX/NAME". It is no setting
	// of the sandbox, so making it rebuilds nothing, and no `create --env` takes it away.
	claimLink = "sdk-owner"
	// prefixVariable is the claim of a sandbox that has no link, as release 080eb3b stored it.
	prefixVariable = "NATIVESANDBOX_PREFIX"
	// claimLocks is in the state folder. Each name locks one byte of it, so it stays empty.
	claimLocks = "sdk.lock"
	lockPeriod = 5 * time.Millisecond
)

func isClaimVariable(name string) bool { return name == prefixVariable }

func (c call) folderOf(name string) string { return filepath.Join(c.service.Root(), "sandboxes", name) }

// ownerOf returns "" for a sandbox that nobody has claimed.
func (c call) ownerOf(info sandbox.Info) (string, error) {
	owner, err := os.Readlink(filepath.Join(c.folderOf(info.Name), claimLink))
	if !errors.Is(err, fs.ErrNotExist) {
		return owner, err
	}
	for _, variable := range info.Env {
		prefix, isClaim := strings.CutPrefix(variable, prefixVariable+"=")
		name, hasPrefix := strings.CutPrefix(info.Name, prefix+"-")
		if isClaim && hasPrefix {
			return prefix + "/" + name, nil
		}
	}
	return "", nil
}

// ownerOfName is ownerOf for a sandbox that may be missing or damaged.
func (c call) ownerOfName(ctx context.Context, name string) (string, error) {
	info, err := c.service.Inspect(ctx, c.who, api.Named(name), isClaimVariable)
	switch {
	case err == nil:
		return c.ownerOf(info)
	case errors.Is(err, sandbox.ErrNotFound):
		return "", nil
	case errors.Is(err, sandbox.ErrDamaged):
		return c.ownerOf(sandbox.Info{Name: name})
	}
	return "", err
}

// locate returns the name that an address's sandbox has, or would get. It is never another owner's.
func (c call) locate(ctx context.Context, a address) (string, error) {
	if a.Owner == "" {
		return a.Name, nil
	}
	spareOwner, err := c.ownerOfName(ctx, a.SpareName)
	if err != nil || spareOwner == a.Owner {
		return a.SpareName, err
	}
	owner, err := c.ownerOfName(ctx, a.Name)
	if err != nil || owner == a.Owner || owner == "" {
		return a.Name, err
	}
	if spareOwner != "" {
		return "", refusef("the name %q is another prefix's; choose another", a.Name)
	}
	return a.SpareName, nil
}

// find turns the SDK's target into the service's.
func (c call) find(ctx context.Context, t target) (api.Target, error) {
	name, err := c.locate(ctx, t.address)
	return api.Target{Name: name, ID: t.ID}, err
}

// claim records a sandbox's owner. The link goes with its sandbox.
func (c call) claim(name, owner string) error {
	if owner == "" {
		return nil
	}
	err := os.Symlink(owner, filepath.Join(c.folderOf(name), claimLink))
	if errors.Is(err, fs.ErrExist) { // locate has seen that it is this owner's
		return nil
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncFolder(c.folderOf(name))
}

// locateAndLock is locate for a call that makes or removes a sandbox.
// Until unlock, no other such call, of any process, acts on the name.
func (c call) locateAndLock(ctx context.Context, a address) (name string, unlock func(), err error) {
	file, err := os.OpenFile(filepath.Join(c.service.Root(), claimLocks), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return "", nil, err
	}
	err = lockByte(ctx, file, int64(crc32.ChecksumIEEE([]byte(a.Name))))
	if err == nil {
		name, err = c.locate(ctx, a)
	}
	if err != nil {
		file.Close()
		return "", nil, err
	}
	return name, func() { file.Close() }, nil
}

// lockByte asks again and again, because nothing but a signal ends the kernel's own wait.
// The flock library locks only whole files, which would take a file for each name that was ever used.
func lockByte(ctx context.Context, file *os.File, offset int64) error {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	for {
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock)
		if !errors.Is(err, unix.EAGAIN) {
			return err
		}
		select {
		case <-time.After(lockPeriod):
		case <-ctx.Done():
			return fmt.Errorf("wait for another call on the sandbox: %w", ctx.Err())
		}
	}
}
