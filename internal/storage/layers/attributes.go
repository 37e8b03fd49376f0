package layers

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// marks starts the names of the extended attributes that overlayfs keeps for itself.
type marks string

func marksFor(rootless bool) marks {
	if rootless {
		return "user.overlay."
	}
	return "trusted.overlay."
}

func (m marks) opaque() string   { return string(m) + "opaque" }
func (m marks) redirect() string { return string(m) + "redirect" }
func (m marks) origin() string   { return string(m) + "origin" }

// nameInLayer returns the name under which a layer keeps an attribute, or "" if it keeps none.
func (m marks) nameInLayer(name string, fromPlainFolder bool) string {
	const escape = "overlay." // overlayfs shows a name with this added, without it, and does not act on it
	rest, isMark := strings.CutPrefix(name, string(m))
	switch {
	case name == "security.selinux": // the host's policy gives it
		return ""
	case isMark && fromPlainFolder: // the sandbox wrote it
		return string(m) + escape + rest
	case isMark && !strings.HasPrefix(rest, escape):
		return ""
	}
	return name
}

// write marks a folder of a layer.
func (m marks) write(path string, folder *item) error {
	values := map[string]string{}
	if folder.opaque {
		values[m.opaque()] = "y"
	}
	if folder.redirect != "" {
		values[m.redirect()] = folder.redirect
	}
	// Without this, overlayfs lists the whiteouts of a folder that no other layer has.
	if slices.ContainsFunc(folder.children, func(child *item) bool { return child.source == nil }) {
		values[m.origin()] = ""
	}
	for name, value := range values {
		if err := unix.Lsetxattr(path, name, []byte(value), 0); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	return nil
}

// CopyFolderAttributes gives a new upper layer the attributes of the top of a layer, which it covers.
func CopyFolderAttributes(from, to string, rootless bool) error {
	return marksFor(rootless).copyAttributes(from, to, false)
}

// copyAttributes copies the owner, the mode, the extended attributes and the times. It follows no link at the end.
func (m marks) copyAttributes(from, to string, fromPlainFolder bool) error {
	var stat unix.Stat_t
	if err := unix.Lstat(from, &stat); err != nil {
		return os.NewSyscallError("lstat", err)
	}
	// A new owner clears set-id bits and capabilities, so it comes first. One that has no id here cannot be kept.
	err := unix.Lchown(to, int(stat.Uid), int(stat.Gid))
	if errors.Is(err, unix.EINVAL) {
		stat.Mode &^= unix.S_ISUID | unix.S_ISGID
	} else if err != nil {
		return os.NewSyscallError("lchown", err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		if err := unix.Chmod(to, stat.Mode&^unix.S_IFMT); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	if err := m.copyExtended(from, to, fromPlainFolder); err != nil {
		return err
	}
	times := []unix.Timespec{stat.Atim, stat.Mtim}
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(unix.AT_FDCWD, to, times, unix.AT_SYMLINK_NOFOLLOW))
}

func (m marks) copyExtended(from, to string, fromPlainFolder bool) error {
	names, err := readSized(func(into []byte) (int, error) { return unix.Llistxattr(from, into) })
	if err != nil {
		return os.NewSyscallError("llistxattr", err)
	}
	for name := range strings.SplitSeq(string(names), "\x00") {
		kept := m.nameInLayer(name, fromPlainFolder)
		if kept == "" {
			continue
		}
		value, err := readAttribute(from, name)
		if err == nil {
			err = unix.Lsetxattr(to, kept, value, 0)
		}
		if err != nil {
			return fmt.Errorf("copy the attribute %.80q: %w", name, err)
		}
	}
	return nil
}

// readAttribute returns nothing for one that is not set.
func readAttribute(path, name string) ([]byte, error) {
	return readSized(func(into []byte) (int, error) { return unix.Lgetxattr(path, name, into) })
}

// readSized asks for the size first, which for most files is zero.
func readSized(read func(into []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil || size == 0 {
		return nil, err
	}
	value := make([]byte, size)
	size, err = read(value)
	return value[:max(size, 0)], err
}
