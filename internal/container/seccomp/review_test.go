package seccomp

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// interruptedListener fails each wait as Go's poller does after POLLERR, and is closed after a number of them.
type interruptedListener struct {
	syscall.RawConn
	waitsLeft int
}

func (l *interruptedListener) Read(func(uintptr) bool) error {
	l.waitsLeft--
	return errors.New("not pollable")
}

func (l *interruptedListener) Control(use func(uintptr)) error {
	if l.waitsLeft < 0 {
		return os.ErrClosed
	}
	use(0)
	return nil
}

func TestAllocationsAreStillAnsweredAfterAnInterruptedPoll(t *testing.T) {
	answered := 0
	keepAnswering(&interruptedListener{waitsLeft: 2}, func(uintptr) { answered++ })
	if answered != 2 {
		t.Errorf("answered after %d of 2 failed waits", answered)
	}
}
