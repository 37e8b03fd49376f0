//go:build integration

package integration

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// killAt runs the CLI under ptrace, and asks wanted about each system call that would change something.
// On a yes it sends SIGKILL before the call takes effect. It returns false if the CLI got to its end.
func (h *host) killAt(wanted func(step string) bool, args ...string) (killed bool) {
	h.t.Helper()
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	cmd := h.command(args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	succeed(h.t, cmd.Start())
	defer func() { _ = cmd.Wait() }() // frees the handle; the status is taken below
	pid := cmd.Process.Pid
	for first := true; ; first = false {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		succeed(h.t, err)
		signal := 0
		switch {
		case !status.Stopped():
			if thread != pid {
				continue
			}
			if !killed && status != 0 {
				h.t.Fatalf("%q ended with wait status %#x", args, status)
			}
			return killed
		case first:
			succeed(
				h.t,
				unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL),
			)
		case status.StopSignal() == unix.SIGTRAP|0x80:
			step := describeCall(thread)
			if !killed && step != "" && wanted(step) {
				killed = true
				succeed(h.t, cmd.Process.Kill())
			}
		case status.StopSignal() != unix.SIGTRAP && status.StopSignal() != unix.SIGSTOP: // those come with a new thread
			signal = int(status.StopSignal())
		}
		_ = unix.PtraceSyscall(thread, signal) // fails for a thread that was killed meanwhile
	}
}

// describeCall names the call that a thread is entering and its object, or returns "" if it changes nothing.
func describeCall(thread int) string {
	var call struct { // struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
		args   [6]uint64
	}
	_, _, errno := unix.Syscall6(
		unix.SYS_PTRACE,
		unix.PTRACE_GET_SYSCALL_INFO,
		uintptr(thread),
		unsafe.Sizeof(call),
		uintptr(unsafe.Pointer(&call)),
		0,
		0,
	)
	if errno != 0 || call.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return ""
	}
	memory := func(address uint64, size int) []byte {
		content := make([]byte, size)
		_, _ = unix.PtracePeekData(thread, uintptr(address), content) // it may end before size
		return content
	}
	file := func() string {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, int32(call.args[0])))
		return target
	}
	path := func() string {
		name, _, _ := bytes.Cut(memory(call.args[1], 512), []byte{0})
		if filepath.IsAbs(string(name)) {
			return filepath.Clean(string(name))
		}
		return filepath.Join(file(), string(name))
	}
	switch call.number {
	case unix.SYS_OPENAT:
		if call.args[2]&unix.O_CREAT != 0 && !strings.HasPrefix(path(), "/sys/") &&
			!strings.HasPrefix(path(), "/proc/") {
			return "create " + path()
		}
	case unix.SYS_MKDIRAT:
		return "mkdir " + path()
	case unix.SYS_UNLINKAT:
		return "remove " + path()
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		return "rename " + path()
	case unix.SYS_LINKAT:
		return "link " + path()
	case unix.SYS_FCHOWNAT:
		return "chown " + path()
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_SENDMSG:
		if target := file(); !strings.HasPrefix(target, "anon_inode:") {
			return "write " + target
		}
	case unix.SYS_SENDTO:
		return fmt.Sprint("netlink message ", binary.NativeEndian.Uint16(memory(call.args[1], 6)[4:]))
	case unix.SYS_FSYNC:
		return "sync " + file()
	case unix.SYS_CLONE:
		if call.args[0]&unix.CSIGNAL != 0 { // a thread has no exit signal
			return "fork"
		}
	case unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_KILL:
		if call.args[1] != 0 {
			return "signal"
		}
	}
	return ""
}
