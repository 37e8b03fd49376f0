package relay

import (
	"os"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's is that of its low half, on a little-endian machine.
const (
	numberOffset        = 0
	archOffset          = 4
	firstArgumentOffset = 16
	thirdArgumentOffset = 32
)

// plainCalls are those of Go's runtime and its sockets that are allowed with any arguments.
var plainCalls = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_CLOSE, unix.SYS_FCNTL, unix.SYS_DUP3, unix.SYS_FSTAT,
	unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_CREATE1, unix.SYS_EVENTFD2, unix.SYS_FUTEX,
	unix.SYS_ACCEPT4, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME,
	unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_RECVFROM, unix.SYS_RECVMSG,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK, unix.SYS_GETRANDOM,
	unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_SCHED_YIELD,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_RESTART_SYSCALL, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST,
	unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
}

// networkOnlyFilter is assembled here and not ahead, as the sandbox's are, since it holds this process's id.
func networkOnlyFilter() (*unix.SockFprog, error) {
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	when := func(test bpf.JumpTest, value uint32, then ...bpf.Instruction) []bpf.Instruction {
		return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
	}
	var program []bpf.Instruction
	add := func(instructions ...bpf.Instruction) { program = append(program, instructions...) }
	// allowIf allows a call whose first argument passes one of the checks, and refuses it otherwise.
	allowIf := func(number uint32, checks ...[]bpf.Instruction) {
		body := []bpf.Instruction{load(firstArgumentOffset)}
		for _, check := range checks {
			body = append(body, check...)
		}
		add(when(bpf.JumpEqual, number, append(body, refuse)...)...)
	}

	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	add(load(archOffset))
	add(when(bpf.JumpNotEqual, arch, refuse)...)
	add(load(numberOffset))
	for _, number := range plainCalls {
		add(when(bpf.JumpEqual, number, allow)...)
	}
	allowIf(unix.SYS_CLONE, when(bpf.JumpBitsSet, unix.CLONE_THREAD, allow))
	allowIf(unix.SYS_TGKILL, when(bpf.JumpEqual, uint32(os.Getpid()), allow))
	onlyRoutes := []bpf.Instruction{load(thirdArgumentOffset)}
	onlyRoutes = append(onlyRoutes, when(bpf.JumpEqual, unix.NETLINK_ROUTE, allow)...)
	allowIf(unix.SYS_SOCKET,
		when(bpf.JumpEqual, unix.AF_INET, allow),
		when(bpf.JumpEqual, unix.AF_INET6, allow),
		when(bpf.JumpEqual, unix.AF_NETLINK, onlyRoutes...))
	add(refuse)

	assembled, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	code := make([]unix.SockFilter, len(assembled))
	for i, instruction := range assembled {
		code[i] = unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K}
	}
	return &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}, nil
}
