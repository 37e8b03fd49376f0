package main

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestCommittedFiltersAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, code := range files {
		if committed, _ := os.ReadFile(filepath.Join("..", name)); !bytes.Equal(committed, code) {
			t.Errorf("%s is stale; run `go generate ./internal/container/seccomp`", name)
		}
	}
}

// verdict runs a filter in a packet filter's machine, whose words are big-endian.
func verdict(t *testing.T, filter []bpf.Instruction, arch, number, argument uint32) uint32 {
	t.Helper()
	machine, err := bpf.NewVM(filter)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := binary.Append(nil, binary.BigEndian, [16]uint32{0: number, 1: arch, 4: argument})
	action, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func TestVerdicts(t *testing.T) {
	const noFamily = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
	for name, arch := range architectures {
		numbers, err := syscallNumbers(name)
		if err != nil {
			t.Fatal(err)
		}
		filter := sandboxFilter(arch, numbers)
		numbers["a future call"], numbers["an x32 call"] = 900, 0x4000_0000
		for _, c := range []struct {
			call           string
			argument, want uint32
		}{
			{"read", 0, allow}, {"execve", 0, allow}, {"ptrace", 0, allow}, {"newfstatat", 0, allow},
			{"mount", 0, deny}, {"fsopen", 0, deny}, {"setns", 0, deny}, {"bpf", 0, deny},
			{"keyctl", 0, deny}, {"io_uring_setup", 0, deny},
			{"userfaultfd", 0, deny}, {"perf_event_open", 0, deny}, {"open_by_handle_at", 0, deny},
			{"pidfd_getfd", 0, deny},
			{"clone", unix.CLONE_VM | unix.CLONE_THREAD, allow}, {"clone", unix.CLONE_NEWUSER, deny},
			{"unshare", unix.CLONE_FS, allow}, {"unshare", unix.CLONE_NEWUSER | unix.CLONE_NEWCGROUP, deny},
			{"socket", unix.AF_INET6, allow}, {"socket", unix.AF_VSOCK, noFamily}, {"socket", unix.AF_ALG, noFamily},
			{"personality", 0xffffffff, allow}, {"personality", 0x40000, allow}, {"personality", 0x440000, deny},
			{"a future call", 0, unknown}, {"an x32 call", 0, unknown},
		} {
			number, known := numbers[c.call]
			got := verdict(t, filter, arch, number, c.argument)
			if !known || got != c.want {
				t.Errorf("%s: %s(%#x) gets %#x, want %#x", name, c.call, c.argument, got, c.want)
			}
		}
		if verdict(t, filter, unix.AUDIT_ARCH_I386, 3, 0) != unix.SECCOMP_RET_KILL_PROCESS {
			t.Errorf("%s: a call of another architecture is let through", name)
		}
		if verdict(t, workloadFilter(numbers), arch, numbers["clone3"], 0) != unknown {
			t.Errorf("%s: workloads have clone3", name)
		}
		if verdict(t, randomisedFilter(numbers), arch, numbers["personality"], 0x40000) != deny {
			t.Errorf("%s: a worker may turn off its address randomisation", name)
		}
		for _, workload := range [][]bpf.Instruction{workloadFilter(numbers), noSetIDFilter(numbers)} {
			for _, call := range []string{"setns", "sethostname"} {
				if verdict(t, workload, arch, numbers[call], 0) != deny {
					t.Errorf("%s: workloads have %s", name, call)
				}
			}
		}
	}
}
