package confined

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// VisitDir describes a folder of up to limit entries one at a time, in order of
// name. It passes over the first skip of them, and ends when visit returns false.
func (r Root) VisitDir(name string, limit, skip int, visit func(Entry) bool) error {
	return r.act(func() error {
		handle, err := r.Locate(name)
		if err != nil {
			return err
		}
		defer handle.Close()
		if _, err := inspect(handle); err != nil {
			return err
		}
		names, err := listNames(handle, limit)
		if err != nil {
			return err
		}
		for _, child := range names[min(skip, len(names)):] {
			entry, err := describe(handle, child, unix.RESOLVE_NO_SYMLINKS)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil || !visit(entry) {
				return err
			}
		}
		return nil
	})
}
