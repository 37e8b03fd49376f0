// Package atomicfile replaces a file in one step that survives a power cut.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write gives path the content, or leaves it as it was. A caller that is killed may leave a
// draft beside it, whose name starts with a dot.
func Write(path string, content []byte, mode fs.FileMode) error {
	folder := filepath.Dir(path)
	err := renameio.WriteFile(path, content, mode, renameio.WithTempDir(folder), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	return SyncFolder(folder)
}

// SyncFolder makes the names in a folder survive a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
