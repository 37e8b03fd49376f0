package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"golang.org/x/sys/unix"
)

// sparePrefix starts the name of a sandbox that waits for its caller. CheckName refuses it,
// so no call can name such a sandbox, and no list shows it.
const sparePrefix = ".spare-"

// SpareName returns the name that a build has while it is a spare.
func SpareName(id string) string { return sparePrefix + id }

// IsSpare says whether the entry is that of a spare.
func (e Entry) IsSpare() bool { return strings.HasPrefix(e.Name, sparePrefix) }

// Spares lists the entries of all pools' spares.
func (s Store) Spares() (spares []Entry) {
	for _, name := range NamesIn(s.folder()) {
		if entry := s.Entry(name); entry.IsSpare() {
			spares = append(spares, entry)
		}
	}
	return spares
}

// IsVacant says whether nothing has the name, not even a call that is under way.
func (e Entry) IsVacant() bool {
	_, err := os.Lstat(e.Dir)
	return errors.Is(err, os.ErrNotExist)
}

// Redraft gives a spare, whose lock is held, the record that it is to have under its name. It writes in place,
// which is quicker than Commit and as safe, since what a killed call leaves of a spare is only ever removed.
func (e Entry) Redraft(rec *Record) error {
	encoded, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(e.Path(recordFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	padding := bytes.Repeat([]byte{'\n'}, max(1, int(info.Size())-len(encoded)))
	if _, err := file.Write(append(encoded, padding...)); err != nil || rec.Temporary {
		return err
	}
	return file.Sync()
}

// MoveTo gives a spare its name in one step, or fails if that is taken. The folder keeps its lock.
func (e Entry) MoveTo(named Entry) error {
	err := unix.Renameat2(unix.AT_FDCWD, e.Dir, unix.AT_FDCWD, named.Dir, unix.RENAME_NOREPLACE)
	return os.NewSyscallError("rename", err)
}

// SyncName makes MoveTo survive a power cut.
func (e Entry) SyncName() error { return atomicfile.SyncFolder(filepath.Dir(e.Dir)) }
