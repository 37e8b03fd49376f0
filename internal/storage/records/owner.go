package records

import (
	"os"

	"golang.org/x/sys/unix"
)

// ownerFile is locked by the process that made a throwaway sandbox.
const ownerFile = "owner"

// Own makes this process the owner of a throwaway sandbox, until it closes the file or dies.
func (e Entry) Own() (*os.File, error) {
	file, err := os.OpenFile(e.Path(ownerFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := HoldLock(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// DropOwner removes the file of Own, for a sandbox that is to outlive this process.
func (e Entry) DropOwner() error { return os.Remove(e.Path(ownerFile)) }

// HasOwner says true when it cannot tell.
func (e Entry) HasOwner() bool {
	file, err := os.Open(e.Path(ownerFile))
	if err != nil {
		return !os.IsNotExist(err)
	}
	defer file.Close()
	return IsLocked(file)
}

// HoldLock locks a file for as long as any process has this opening of it.
// Unlike a flock, such a lock can be seen without being taken.
func HoldLock(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

// IsLocked sees the lock of HoldLock. It says true when it cannot tell.
func IsLocked(file *os.File) bool {
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) != nil || probe.Type != unix.F_UNLCK
}
