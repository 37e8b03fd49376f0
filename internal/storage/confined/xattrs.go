package confined

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

const (
	// UserXattrs starts the names of the only extended attributes that are read or set. The others carry rights.
	UserXattrs = "user."
	// maxXattrBytes is the kernel's limit on a value and on a list of names. Here it bounds a file's values together.
	maxXattrBytes = 64 << 10
)

func xattrNames(handle *os.File) (names []string, err error) {
	size, err := rights.Call(unix.SYS_LISTXATTR, FDPath(handle), 0, 0)
	if size == 0 || errors.Is(err, unix.ENOTSUP) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	list, err := readSized(unix.SYS_LISTXATTR, FDPath(handle))
	for name := range strings.SplitSeq(list, "\x00") {
		if strings.HasPrefix(name, UserXattrs) {
			names = append(names, name)
		}
	}
	return names, err
}

// readSized makes a call whose last arguments are a buffer and its size.
func readSized(number uintptr, args ...any) (string, error) {
	for size := 256; ; size *= 16 {
		buffer := make([]byte, size)
		n, err := rights.Call(number, append(args, buffer, size)...)
		if err == nil {
			return string(buffer[:n]), nil
		}
		if !errors.Is(err, unix.ERANGE) || size >= maxXattrBytes {
			return "", err
		}
	}
}

// readXattrs leaves out those that it may not read, and those past the limit.
func readXattrs(handle *os.File) map[string]string {
	names, _ := xattrNames(handle) // one file whose list is too long must not fail a whole walk
	if len(names) == 0 {
		return nil
	}
	values := map[string]string{}
	room := maxXattrBytes
	for _, name := range names {
		value, err := readSized(unix.SYS_GETXATTR, FDPath(handle), name)
		room -= len(value)
		if room < 0 {
			break
		}
		if err == nil {
			values[name] = value
		}
	}
	return values
}

// SetXattrs replaces the extended attributes whose names start with prefix. The keys of values follow the prefix.
func (r Root) SetXattrs(name, prefix string, values map[string]string) error {
	return r.change("set the attributes of", name, func(handle *os.File) error {
		names, err := xattrNames(handle)
		if err != nil {
			return err
		}
		for _, old := range names {
			if !strings.HasPrefix(old, prefix) {
				continue
			}
			err := call(unix.SYS_REMOVEXATTR, FDPath(handle), old)
			if err != nil && !errors.Is(err, unix.ENODATA) {
				return err
			}
		}
		for key, value := range values {
			if err := call(unix.SYS_SETXATTR, FDPath(handle), prefix+key, []byte(value), len(value), 0); err != nil {
				return err
			}
		}
		return nil
	})
}
