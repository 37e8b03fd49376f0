// Package spare lets a stopped sandbox start on a full disk. A start writes a few small files and folders, and
// after a reboot the default root. The spare is a folder in the state root whose files hold space and inodes for that.
package spare

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"golang.org/x/sys/unix"
)

const (
	spareFileBytes = 128 << 10
	maxSpareFiles  = 64
	// A start is given this much of it. The default root takes the rest, if it has to be built.
	startBytes  = 256 << 10
	startInodes = 16
)

func spareFile(root string, number int) string {
	return filepath.Join(root, "spare", strconv.Itoa(number))
}

func diskSupply(root string) (bytes, inodes headroom.Supply, err error) {
	folder, err := os.Open(root)
	if err != nil {
		return bytes, inodes, err
	}
	defer folder.Close()
	return headroom.Of(int(folder.Fd()))
}

// Fill does its best, and only while the disk has plenty of room. File 0 is made last and spent first.
func Fill(root string) {
	if _, err := os.Lstat(spareFile(root, 0)); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	bytes, _, err := diskSupply(root)
	if err != nil || bytes.Free < bytes.Reserve {
		return
	}
	if os.MkdirAll(filepath.Dir(spareFile(root, 0)), 0o700) != nil {
		return
	}
	count := min(int(bytes.Reserve/4/spareFileBytes), maxSpareFiles)
	for number := count - 1; number >= 0; number-- {
		file, err := os.OpenFile(spareFile(root, number), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return
		}
		_ = unix.Fallocate(int(file.Fd()), 0, 0, spareFileBytes)
		file.Close()
	}
}

// Spend frees files of the spare until the disk has room for a start, or with all, every one.
func Spend(root string, all bool) {
	for number := range maxSpareFiles {
		if !all && hasRoomToStart(root) {
			return
		}
		_ = os.Remove(spareFile(root, number))
	}
}

func hasRoomToStart(root string) bool {
	bytes, inodes, err := diskSupply(root)
	if err != nil {
		return true // the start meets the same error, and reports it
	}
	return bytes.Free >= startBytes && (inodes.Reserve == 0 || inodes.Free >= startInodes)
}
