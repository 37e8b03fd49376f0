// Package userns says which of the host's ids stand behind a sandbox's, and gives them to user namespaces.
package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Count is how many ids a sandbox has, unless it has only its root.
const Count = 65536

// Overflow is the id that the kernel shows for one that a namespace lacks.
const Overflow = 65534

// Range holds the host's ids behind a sandbox's users, or its groups.
type Range struct {
	Root int // stands for 0
	Rest int // stands for 1, and so on up; 0 if the sandbox has only its root
}

// Map holds both of a sandbox's ranges.
type Map struct{ Users, Groups Range }

// MapOf returns the ids of the sandboxes whose root is uid and gid on the host.
func MapOf(uid, gid int) Map {
	if os.Geteuid() == 0 {
		return Map{Range{uid, uid + 1}, Range{gid, gid + 1}}
	}
	subordinate, _ := findSubordinate()
	return Map{Range{uid, subordinate.uid}, Range{gid, subordinate.gid}}
}

// Inside returns a host's id as the sandbox numbers it.
func (r Range) Inside(host int) (id int, ok bool) {
	switch {
	case host == r.Root:
		return 0, true
	case r.Rest != 0 && r.Rest <= host && host < r.Rest+Count-1:
		return host - r.Rest + 1, true
	}
	return Overflow, false
}

// Apply gives the ids to the new user namespace of a child.
func (m Map) Apply(pid int) error { return m.apply(pid, Range.asInSandbox) }

func (m Map) apply(pid int, lines func(Range) string) error {
	if m.Users.Rest != 0 && os.Geteuid() != 0 {
		groups := make(chan error)
		go func() { groups <- applyWith("newgidmap", pid, lines(m.Groups)) }()
		return errors.Join(applyWith("newuidmap", pid, lines(m.Users)), <-groups)
	}
	process := fmt.Sprintf("/proc/%d/", pid)
	if os.Geteuid() != 0 { // the kernel's condition for a user's own gid_map
		if err := os.WriteFile(process+"setgroups", []byte("deny"), 0); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(process+"uid_map", []byte(lines(m.Users)), 0),
		os.WriteFile(process+"gid_map", []byte(lines(m.Groups)), 0),
	)
}

func (r Range) asInSandbox() string {
	if r.Rest == 0 {
		return fmt.Sprintln(0, r.Root, 1)
	}
	return fmt.Sprintln(0, r.Root, 1) + fmt.Sprintln(1, r.Rest, Count-1)
}

func (r Range) asOnHost() string {
	return fmt.Sprintln(r.Root, r.Root, 1) + fmt.Sprintln(r.Rest, r.Rest, Count-1)
}

func applyWith(program string, pid int, lines string) error {
	args := append([]string{strconv.Itoa(pid)}, strings.Fields(lines)...)
	if said, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w) saying %q; check your lines in /etc/subuid and /etc/subgid",
			program, err, strings.TrimSpace(string(said)))
	}
	return nil
}

// Start starts a helper with the rights to every file of the caller's sandboxes. Without root, that takes a
// user namespace of its own, whose ids come after the start. So the helper must wait to be told what to do.
func Start(cmd *exec.Cmd) error { return start(cmd, Range.asInSandbox) }

// StartAsCaller is Start for a helper that keeps the host's numbers, so that it and what it runs
// still know whose they are. If the sandboxes have one id, that takes no namespace.
func StartAsCaller(cmd *exec.Cmd) error {
	if !HasManyIDs() {
		return cmd.Start()
	}
	return start(cmd, Range.asOnHost)
}

func start(cmd *exec.Cmd, lines func(Range) string) error {
	if os.Geteuid() == 0 {
		return cmd.Start()
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	// It is not root as it executes, and would lose its capabilities there.
	for capability := range uintptr(unix.CAP_CHECKPOINT_RESTORE + 1) {
		cmd.SysProcAttr.AmbientCaps = append(cmd.SysProcAttr.AmbientCaps, capability)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := MapOf(os.Geteuid(), os.Getegid()).apply(cmd.Process.Pid, lines)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}
