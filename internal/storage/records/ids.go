package records

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

const (
	idsFile    = "ids.json"
	idsVersion = 1
)

// The ids of sandboxes come from above what useradd, subuid ranges and systemd hand out.
const (
	firstHostID  = 0x7000_0000
	hostIDStride = 0x2_0000
	hostIDRanges = 2000
)

// HostIDs are the host's user and group behind the sandboxes' root.
type HostIDs struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

type storedIDs struct {
	Version int `json:"version"`
	HostIDs
}

// HostIDs returns the ids of this root. They are stored, so that files keep their owner if the state folder moves.
func (s Store) HostIDs() (HostIDs, error) {
	if os.Geteuid() != 0 {
		return HostIDs{UID: os.Geteuid(), GID: os.Getegid()}, nil
	}
	path := filepath.Join(s.Root, idsFile)
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s.chooseIDs(path)
	}
	var ids storedIDs
	if err == nil {
		err = json.Unmarshal(encoded, &ids)
	}
	switch {
	case ids.Version > idsVersion:
		return HostIDs{}, errkind.Errorf(errkind.ErrVersion, "%s is from a newer nativesandbox; upgrade this one", path)
	case err != nil || ids.UID <= 0 || ids.GID <= 0:
		return HostIDs{}, errkind.Errorf(errkind.ErrDamaged, "%s is damaged; "+
			"restore it, or delete it if the state folder has never moved", path)
	}
	return ids.HostIDs, nil
}

// chooseIDs stores the ids of a new root. Callers that race choose the same.
func (s Store) chooseIDs(path string) (HostIDs, error) {
	first := firstHostID + int(s.Hash()%hostIDRanges)*hostIDStride
	ids := HostIDs{UID: first, GID: first}
	rootLock := flock.New(s.Root, flock.SetFlag(os.O_RDONLY))
	if err := rootLock.Lock(); err != nil {
		return HostIDs{}, err
	}
	defer rootLock.Close()
	if _, err := os.Stat(path); err == nil {
		return ids, nil
	}
	// While this call has the lock, any draft is that of a call that was killed.
	for _, name := range NamesIn(s.Root) {
		if strings.HasPrefix(name, "."+idsFile) {
			_ = os.Remove(filepath.Join(s.Root, name))
		}
	}
	encoded, err := json.Marshal(storedIDs{Version: idsVersion, HostIDs: ids})
	if err != nil {
		return HostIDs{}, err
	}
	return ids, atomicfile.Write(path, append(encoded, '\n'), 0o600)
}
