package build

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"golang.org/x/sys/unix"
)

// ownership is what the kernel frees when the owner of a throwaway sandbox or a spare dies.
type ownership struct {
	lock    *os.File
	control atomic.Pointer[agentproto.Conn] // the agent exits when it closes

	hostnameFiles []*os.File // of a spare
}

func (b *Build) own() error {
	file, err := b.lockAsOwner()
	if err != nil {
		return err
	}
	b.host.owned.Store(b.ID, &ownership{lock: file})
	return nil
}

// lockAsOwner shares the lock of the build that this one is to replace, so that the name is never without an owner.
func (b *Build) lockAsOwner() (*os.File, error) {
	if b.replaces == nil {
		return b.Entry.Own()
	}
	fd, err := unix.FcntlInt(b.replaces.lock.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), b.replaces.lock.Name()), nil
}

// Replace is SwitchTo for a build that keeps no file of old, which may be a throwaway sandbox of this process.
func (b *Build) Replace(ctx context.Context, held records.Lock, old *Build) error {
	b.replaces = b.host.ownershipOf(old.ID)
	if old.Record.Temporary && b.replaces == nil {
		return errkind.Errorf(errkind.ErrInvalid, "only the process that made the throwaway sandbox %q can restore it",
			b.Name())
	}
	err := b.SwitchTo(ctx, held, nil)
	if errors.Is(old.CheckCurrent(), errkind.ErrRebuilt) {
		b.host.GiveUpOwnership(old.ID)
	}
	return err
}

func (h *Host) ownershipOf(id string) *ownership {
	stored, _ := h.owned.Load(id)
	owned, _ := stored.(*ownership)
	return owned
}

// GiveUpOwnership ends the agent of a throwaway build or a spare, if this process made it.
func (h *Host) GiveUpOwnership(id string) {
	if stored, ok := h.owned.LoadAndDelete(id); ok {
		owned := stored.(*ownership)
		owned.lock.Close()
		owned.setControl(nil)
		agentproto.CloseAll(owned.hostnameFiles)
	}
}

// setControl replaces the control socket of an earlier start.
func (o *ownership) setControl(control *agentproto.Conn) {
	if earlier := o.control.Swap(control); earlier != nil {
		earlier.Close()
	}
}
