package vfs

import (
	"errors"
	"fmt"
)

// Error is a failure with one of Node's codes.
type Error struct {
	Code   string // such as "ENOENT"
	Errno  int
	Path   string // cleaned
	Detail string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: '%s': %s", e.Code, e.Path, e.Detail) }

// Code returns the code of an *Error, or "" for any other error.
func Code(err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return ""
}

// A fault is an Error that has yet to learn its path.
type fault struct {
	code   string
	errno  int
	detail string
}

var (
	errLinkToDir   = fault{"EPERM", 1, "a directory cannot have a hard link"}
	errCrossMount  = fault{"EXDEV", 18, "a hard link cannot lead to another mount"}
	errNotFound    = fault{"ENOENT", 2, "no such file or directory"}
	errNoParent    = fault{"ENOENT", 2, "parent directory does not exist"}
	errNotReadable = fault{"EBADF", 9, "the file is not open for reading"}
	errNotWritable = fault{"EBADF", 9, "the file is not open for writing"}
	errMountPoint  = fault{"EBUSY", 16, "a mount point cannot be moved or removed"}
	errExists      = fault{"EEXIST", 17, "file already exists"}
	errNotDir      = fault{"ENOTDIR", 20, "not a directory"}
	errIsDir       = fault{"EISDIR", 21, "illegal operation on a directory"}
	errIntoItself  = fault{"EINVAL", 22, "a directory cannot be moved into itself"}
	errNotLink     = fault{"EINVAL", 22, "not a symbolic link"}
	errNullByte    = fault{"EINVAL", 22, "a path cannot hold a null byte"}
	errNegative    = fault{"EINVAL", 22, "a length cannot be negative"}
	errBadChange   = fault{"EINVAL", 22, "unknown kind of change"}
	errReadOnly    = fault{"EROFS", 30, "read-only mount (/bundle)"}
	errLongName    = fault{"ENAMETOOLONG", 36, "name too long (the limit is 255 bytes for a name, 4095 for a path)"}
	errNotEmpty    = fault{"ENOTEMPTY", 39, "directory not empty"}
	errLoop        = fault{"ELOOP", 40, "too many symbolic links encountered"}
	errOutside     = fault{"EOPNOTSUPP", 95, "path is outside writable VFS mounts; only /tmp is writable"}
)

func noSpace(limit string, size int64, unit string) fault {
	return fault{"ENOSPC", 28, fmt.Sprintf("exceeds VFS %s (%d %s)", limit, size, unit)}
}

func (f fault) at(name string) error {
	return &Error{Code: f.code, Errno: f.errno, Path: Clean(name[:min(len(name), MaxPathBytes)]), Detail: f.detail}
}
