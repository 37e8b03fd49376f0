package build

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// The files of a build, besides the agent's socket and status. All but the overlay are of its latest start.
const (
	overlayDir    = "overlay"
	resourcesFile = "resources.json"
	agentFile     = "agent.json"
)

// folder is that of one build. It is enough to end a build that no record names.
type folder struct {
	ID   string
	dir  string
	host *Host
}

func (h *Host) folder(e records.Entry, id string) folder {
	return folder{ID: id, dir: e.Path("builds", id), host: h}
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

// overlayPath is in the folder of the build that began the overlay. With a disk, it holds only the claim on the image.
func (b *Build) overlayPath() string { return b.Entry.Path("builds", b.Record.OverlayID, overlayDir) }

// startFiles lists all that is in the build's folder but an overlay.
func (f folder) startFiles() (paths []string) {
	for _, name := range records.NamesIn(f.dir) {
		if name != overlayDir {
			paths = append(paths, f.path(name))
		}
	}
	return paths
}

func (f folder) load(name string, into any) {
	if encoded, err := os.ReadFile(f.path(name)); err == nil {
		_ = json.Unmarshal(encoded, into)
	}
}

func (f folder) save(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(name), encoded, 0o600)
}

// replace is save for a build that runs, whose files other calls read without a lock.
func (f folder) replace(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(name), encoded, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
