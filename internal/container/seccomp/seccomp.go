// Package seccomp holds the system call filters of a sandbox. They are compiled
// ahead, because compiling one takes longer than the rest of a sandbox's start.
package seccomp

import (
	"embed"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:generate go run ./generate

//go:embed *.bpf
var programs embed.FS

// Sandbox returns the filter of the agent, which every workload inherits.
func Sandbox() (*unix.SockFprog, error) { return load("sandbox") }

// Workload returns the filter that takes away what only the agent needs.
func Workload() (*unix.SockFprog, error) { return load("workload") }

// WorkloadWithoutSetID is Workload, and also refuses to give a file the set-user-id or set-group-id bit.
func WorkloadWithoutSetID() (*unix.SockFprog, error) { return load("nosetid") }

// Randomised returns the filter that keeps a process from turning off its address randomisation.
func Randomised() (*unix.SockFprog, error) { return load("randomised") }

// OwnLimits returns the filter that keeps a process from setting another's resource limits.
func OwnLimits() (*unix.SockFprog, error) { return load("ownlimits") }

func load(name string) (*unix.SockFprog, error) {
	code, err := programs.ReadFile(name + "_" + runtime.GOARCH + ".bpf")
	if err != nil {
		return nil, fmt.Errorf("no seccomp filter for %s; use an amd64 or arm64 host", runtime.GOARCH)
	}
	return &unix.SockFprog{
		Len:    uint16(len(code) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0])),
	}, nil
}

// Install puts a filter on every thread of this process, for good.
func Install(filter *unix.SockFprog) error {
	_, err := install(filter, 0)
	return err
}

// install returns the listener's descriptor, if the flags ask for one.
func install(filter *unix.SockFprog, flags uintptr) (int, error) {
	flags |= unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(filter)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
