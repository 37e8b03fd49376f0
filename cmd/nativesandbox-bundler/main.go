// Command nativesandbox-bundler bundles one program for nativesandbox. It is a process
// of its own because a few hundred bytes of source can make a compiler use all memory,
// overflow its stack or never end.
package main

import (
	"encoding/gob"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle/compiler"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	debug.SetMaxStack(bundle.MaxStackBytes)
	debug.SetGCPercent(400)
	if err := limitMemoryAndTime(); err != nil {
		return err
	}
	var job bundle.Job
	if err := gob.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return fmt.Errorf("nativesandbox starts this program itself; reading its job: %w", err)
	}
	if job.Root == "" {
		if err := lower(syscall.RLIMIT_NOFILE, 0); err != nil {
			return err
		}
	}
	return gob.NewEncoder(os.Stdout).Encode(compiler.Do(job))
}

// limitMemoryAndTime sets limits that rise with the size of the sources.
func limitMemoryAndTime() error {
	started := time.Now()
	// The first timer also opens the runtime's poller, while files can still be opened.
	timer := time.AfterFunc(bundle.MaxDuration, func() { os.Exit(bundle.ExitTimeout) })
	var given syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &given); err != nil {
		return err
	}
	allowFor := func(mebibytes int) error {
		timer.Reset(bundle.MaxDuration + time.Duration(mebibytes)*bundle.DurationPerMiB - time.Since(started))
		memory := bundle.MaxMemoryBytes + int64(mebibytes)*bundle.MemoryBytesPerMiB
		debug.SetMemoryLimit(memory / 2)
		limit := syscall.Rlimit{Cur: min(uint64(memory), given.Cur), Max: given.Max}
		return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
	}
	allowedFor := 0
	compiler.OnSource = func(total int) {
		if total>>20 > allowedFor {
			allowedFor = total >> 20
			_ = allowFor(allowedFor) // if it fails, the lower limit stays
		}
	}
	return allowFor(0)
}

func lower(resource int, most uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	most = min(most, limit.Cur)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most})
}
