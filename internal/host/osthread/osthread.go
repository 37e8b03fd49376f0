// Package osthread runs code that changes its thread's namespaces or credentials.
package osthread

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Disposable runs do on a thread that ends when do returns, so nothing need be put back.
func Disposable(do func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- do()
			return
		}
		// The main thread cannot end, and /proc/self speaks for it. Holding it sends the work elsewhere.
		defer runtime.UnlockOSThread()
		done <- Disposable(do)
	}()
	return <-done
}
