package sandbox

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"golang.org/x/sys/unix"
)

// A start writes a few small files and folders, and after a reboot the default root. The spare is a folder
// of files that hold space and inodes for that, so that a stopped sandbox can start on a full disk.
const (
	spareFileBytes = 128 << 10
	maxSpareFiles  = 64
	// A start is given this much of it. The default root takes the rest, if it has to be built.
	startBytes  = 256 << 10
	startInodes = 16
)

func (m *Manager) spareFile(number int) string {
	return filepath.Join(m.root, "spare", strconv.Itoa(number))
}

func (m *Manager) diskSupply() (bytes, inodes headroom.Supply, err error) {
	root, err := os.Open(m.root)
	if err != nil {
		return bytes, inodes, err
	}
	defer root.Close()
	return headroom.Of(int(root.Fd()))
}

// fillSpare does its best, and only while the disk has plenty of room. File 0 is made last and spent first.
func (m *Manager) fillSpare() {
	if exists(m.spareFile(0)) {
		return
	}
	bytes, _, err := m.diskSupply()
	if err != nil || bytes.Free < bytes.Reserve {
		return
	}
	if os.MkdirAll(filepath.Dir(m.spareFile(0)), 0o700) != nil {
		return
	}
	count := min(int(bytes.Reserve/4/spareFileBytes), maxSpareFiles)
	for number := count - 1; number >= 0; number-- {
		file, err := os.OpenFile(m.spareFile(number), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return
		}
		_ = unix.Fallocate(int(file.Fd()), 0, 0, spareFileBytes)
		file.Close()
	}
}

// spendSpare frees files of the spare until the disk has room for a start, or with all, every one.
func (m *Manager) spendSpare(all bool) {
	for number := range maxSpareFiles {
		if !all && m.hasRoomToStart() {
			return
		}
		_ = os.Remove(m.spareFile(number))
	}
}

func (m *Manager) hasRoomToStart() bool {
	bytes, inodes, err := m.diskSupply()
	if err != nil {
		return true // the start meets the same error, and reports it
	}
	return bytes.Free >= startBytes && (inodes.Reserve == 0 || inodes.Free >= startInodes)
}
